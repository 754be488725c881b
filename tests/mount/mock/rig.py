"""The sanitized proxy on a real mount, with the mock as its guest and random bytes as its image."""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe

from baklava.appliance import mounts
from mount.mock import protocol, tree, wire
from support import ENVIRONMENT, ROOT, tool

PROXY = ROOT / "build/host/test-proxy"
TIME_LIMIT = 60
CRASHED = 3

_libc = ctypes.CDLL(None, use_errno=True)


def wait_until(condition):
    deadline = time.monotonic() + TIME_LIMIT / 2
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def outcome(function, *arguments, **options) -> str:
    """The name of its errno, or "ok"."""
    try:
        function(*arguments, **options)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


def fresh_size(descriptor: int) -> int:
    """An fstat that the kernel may not answer from its cache."""
    empty_path, force_sync, basic_stats = 0x1000, 0x2000, 0x7FF
    status = (ctypes.c_uint64 * 32)()
    if _libc.statx(descriptor, b"", empty_path | force_sync, basic_stats, status) != 0:
        raise OSError(ctypes.get_errno(), "statx")
    return status[5]


def _listen(address, kind) -> int:
    listener = socket.socket(socket.AF_UNIX, kind)
    listener.bind(address)
    listener.listen()
    return listener.detach()


class Remote:
    """Calls the methods of guest.Guest. One that gets the guest killed may give nothing."""

    def __init__(self, connection):
        self._connection = connection

    def __getattr__(self, method):
        def call(*arguments, **options):
            self._connection.send((method, arguments, options))
            with contextlib.suppress(EOFError, ConnectionResetError):
                return self._connection.recv()

        return call


class Rig:
    """`before_boot` has calls that the guest makes on itself before it answers anything.
    `prefix` goes before the proxy's command."""

    def __init__(
        self,
        point,
        read_only=False,
        patience=TIME_LIMIT,
        before_boot=(),
        image=None,
        prefix=(),
        **settings,
    ):
        self.point, self.path = point, point.path
        self.image = image or self.path.with_suffix(".img")
        self.expected = bytearray(random.Random(0).randbytes(tree.IMAGE_BYTES))
        self.image.write_bytes(self.expected)
        self._log = self.path.with_suffix(".log")
        self._files = contextlib.ExitStack()
        self.programs = ThreadPoolExecutor(len(tree.FILES))

        self._control, theirs = Pipe()
        self.guest = Remote(self._control)
        self._control.send(list(before_boot))
        with theirs:
            self.proxy = self._start(
                theirs.fileno(), read_only, prefix, settings | {"patience": patience}
            )
        # Nothing else frees a test that waits for a stuck proxy.
        self._watchdog = threading.Timer(TIME_LIMIT, self.proxy.kill)
        self._watchdog.start()

    def _start(self, control, read_only, prefix, settings):
        memory = os.memfd_create("mock-guest", os.MFD_ALLOW_SEALING)
        os.ftruncate(memory, wire.MEMORY_BYTES)
        fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        gateway, disk = ([end.detach() for end in socket.socketpair()] for _ in range(2))
        place = self.path, os.getuid()
        own = {
            "listener": _listen(mounts.control_address(*place), socket.SOCK_STREAM),
            "operator_listener": _listen(mounts.operators_address(*place), socket.SOCK_SEQPACKET),
            "image": os.open(self.image, os.O_RDONLY if read_only else os.O_RDWR),
            "here": os.open(self.path.parent, os.O_PATH),
            "memory": memory,
            "gateway_doorbell": gateway[0],
            "disk_doorbell": disk[0],
        }
        guests = [os.dup(memory), gateway[1], disk[1], os.dup(control)]
        settings |= own | {
            "directory": self.path,
            "source": self.image,
            "gateway_offset": wire.GATEWAY_OFFSET,
            "disk_offset": wire.DISK_OFFSET,
            "foreground": 1,
            "greeting": "{}",
            "read_only": int(read_only),
        }
        command = [*prefix, PROXY, *(f"{key}={value}" for key, value in settings.items()), "--"]
        command += [sys.executable, "-S", "-m", "mount.mock.guest", *map(str, guests)]
        declared = {protocol.VARIABLE: json.dumps(protocol.DECLARED)}
        with contextlib.ExitStack() as passed:
            for descriptor in (descriptors := [*own.values(), *guests]):
                passed.callback(os.close, descriptor)
            return subprocess.Popen(
                command,
                pass_fds=descriptors,
                stderr=passed.enter_context(self._log.open("wb")),
                env=ENVIRONMENT | declared | {"PYTHONPATH": str(ROOT / "tests")},
            )

    def await_mount(self):
        wait_until(lambda: self.proxy.poll() is not None or self.point.is_mounted)
        assert self.point.is_mounted, self.messages

    @property
    def messages(self) -> str:
        return self._log.read_bytes().decode(errors="replace")

    def open(self, name, flags=os.O_RDWR | os.O_DIRECT) -> int:
        """Until the unmount. O_DIRECT takes every read and write to the proxy just as it is."""
        descriptor = os.open(self.path / name, flags)
        self._files.callback(os.close, descriptor)
        return descriptor

    def contents(self, name) -> bytes:
        runs = tree.pieces(tree.identity_of(name), 0, tree.FILE_BYTES)
        return b"".join(self.expected[offset : offset + length] for offset, length in runs)

    def expect_write(self, name, start, data):
        for offset, byte in enumerate(data, start):
            self.expected[tree.place_of(tree.identity_of(name), offset)] = byte

    def grant(self, *extents, rights=wire.READ | wire.WRITE, **fields) -> tuple[int, int]:
        fields = {"extents": wire.extents(*extents)} | fields
        return self.guest.ask_disk(wire.Disk.grant, rights=rights, **fields)

    @contextlib.contextmanager
    def lying(self, operation, **fields):
        self.guest.lie(operation, **fields)
        yield
        self.guest.lie(operation)

    def await_held(self, count):
        wait_until(lambda: len(self.guest.held()) >= count)

    def unmount(self, status=0):
        with contextlib.suppress(OSError):  # A close can ask the guest.
            self._files.close()
        tool("fusermount3", "-u", self.path)
        self.check_end(status)

    def check_end(self, status):
        """What holds whatever the guest has done."""
        assert self.proxy.wait() == status, self.messages
        assert "Sanitizer" not in self.messages and "runtime error" not in self.messages
        assert not self.point.is_mounted
        assert outcome(self._control.send, None) == "EPIPE", "the guest is still there"
        image = self.image.read_bytes()
        assert len(image) == tree.IMAGE_BYTES
        if image != self.expected:
            strays = [at for at, byte in enumerate(image) if byte != self.expected[at]]
            raise AssertionError(f"{len(strays)} bytes are wrong, from {strays[0]} on")

    def close(self):
        self._watchdog.cancel()
        self.proxy.kill()
        self.proxy.wait()
        self.programs.shutdown()
        with contextlib.suppress(OSError):
            self._files.close()
        self._control.close()
        print(self.messages[-5000:])
