"""Mounts made with the real command, and cleaned up whatever the test does.

def test_copy(mount, make_image):
    card = make_image({"/a.txt": b"..."})
    mounted = mount(card, "--utc-offset", "+02:00")
    shutil.copy(mounted.path / "a.txt", mounted.path / "b.txt")
    mounted.unmount()
    card.fsck()
"""

import contextlib
import itertools
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from baklava.appliance import mounts
from mount.mock.rig import Rig
from support import ENVIRONMENT, Baklava, Run, tool

PATIENCE = 60


def _processes():
    """The id and arguments of each."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            yield int(folder.name), (folder / "cmdline").read_bytes().split(b"\0")


class Process:
    """Held by a descriptor, so that a signal cannot reach a later process with its id."""

    def __init__(self, pid: int):
        self.pid = pid
        self._handle = os.fdopen(os.pidfd_open(pid))

    def send(self, number):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle.fileno(), number)

    def ends(self, seconds=PATIENCE) -> bool:
        return bool(select.select([self._handle], [], [], seconds)[0])

    def count_writes(self) -> int:
        return int(Path(f"/proc/{self.pid}/io").read_text().partition("syscw:")[2].split()[0])

    def close(self):
        self.send(signal.SIGKILL)
        self.ends()
        self._handle.close()


class Mounted(os.PathLike):
    """A directory in the test's own folder, and the processes that serve it."""

    def __init__(self, baklava: Baklava, path: Path):
        self._baklava = baklava
        self.path = path
        self.run: Run | None = None  # Of `baklava mount`.
        self.proxy: Process | None = None
        self.qemu: Process | None = None

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def is_mounted(self) -> bool:
        return mounts.mount_at(self.path) is not None

    def find_processes(self):
        for pid, arguments in _processes():
            if b"directory=" + bytes(self.path) in arguments and not self.proxy:
                with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                    self.proxy = Process(pid)
                    for task in Path(f"/proc/{pid}/task").iterdir():
                        for child in (task / "children").read_text().split():
                            self.qemu = Process(int(child))

    def unmount(self, *options, status=0) -> Run:
        run = self._baklava("unmount", *options, self.path, status=status, timeout=PATIENCE)
        assert self.is_mounted == ("is busy" in run.stderr)
        return run

    def clean_up(self):
        self.find_processes()
        for process in filter(None, [self.qemu, self.proxy]):
            process.close()
        if self.is_mounted:
            command = ["fusermount3", "-u", "-z", self.path]
            subprocess.run(command, env=ENVIRONMENT, timeout=PATIENCE, check=True)


@pytest.fixture
def fuse():
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        pytest.skip(f"no usable /dev/fuse: {error.strerror}")


@pytest.fixture
def mount_point(fuse, baklava, tmp_path):
    """Makes directories at which nothing outlives the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as points:

        def make(name=None) -> Mounted:
            point = Mounted(baklava, tmp_path.resolve() / (name or f"mount{next(numbers)}"))
            with contextlib.suppress(FileExistsError):
                point.path.mkdir()
            points.callback(point.clean_up)
            return point

        yield make


@pytest.fixture
def mount(mount_point, baklava):
    """`baklava mount IMAGE DIR OPTIONS`, at a new directory or at the one named `at`.

    IMAGE may be None.
    """

    def mount(image, *options, at=None, status=0, input=b"") -> Mounted:
        point = mount_point(at)
        arguments = ("mount", "--accel", "tcg", *options, *filter(None, [image]), point.path)
        point.run = baklava(*arguments, status=status, input=input, timeout=PATIENCE)
        if point.run.status == 0:
            point.find_processes()
            assert point.is_mounted
        return point

    return mount


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=1M", "small", folder]
    if (made := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
        pytest.skip(f"no small disk: {made.stderr}")
    yield folder
    tool("umount", "--lazy", folder)


@pytest.fixture
def start_mock(mount_point):
    """Starts the proxy over a mock guest; takes the options of Rig."""
    with contextlib.ExitStack() as rigs:
        yield lambda **options: rigs.enter_context(
            contextlib.closing(Rig(mount_point(), **options))
        )


@pytest.fixture
def mount_mock(start_mock):
    def mount(**options) -> Rig:
        rig = start_mock(**options)
        rig.await_mount()
        return rig

    return mount
