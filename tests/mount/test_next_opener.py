"""Linux's umount doesn't wait for FUSE, yet whoever reads the image next must find it whole.

A stopped QEMU stands for a slow flush, so that no test depends on winning a race. Without -c,
umount would first ask it about the volume.
"""

import mmap
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import pytest

from mount.served import PATIENCE, run
from support import MIB, Image, tool

DATA = bytes(range(256)) * 100
BREAK_SECONDS = int(Path("/proc/sys/fs/lease-break-time").read_text())


@pytest.fixture
def card(make_image):
    """FAT32, which also has a count of free clusters to keep right."""
    return make_image({"/old": DATA}, size=33 * MIB, fat=32, mkfs=("-s", "1"))


@contextmanager
def stopped(process):
    process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send(signal.SIGCONT)


def files_in_a_copy(source, folder) -> dict:
    copy = Image(folder / "copy.img")
    run("cp", source, copy)
    copy.fsck()
    return copy.tree()


@pytest.mark.parametrize(
    "command", [["umount", "-c"], ["fusermount3", "-u"]], ids=lambda words: words[0]
)
def test_the_next_opener_waits(mount, card, tmp_path, command):
    mounted = mount(card)
    (mounted.path / "new").write_bytes(DATA)
    with ThreadPoolExecutor() as pool, stopped(mounted.qemu):
        tool(*command, mounted)
        files = pool.submit(files_in_a_copy, card, tmp_path)
        assert not wait([files], timeout=0.5).done
    assert files.result() == {"old": DATA, "new": DATA}


def test_an_opener_is_let_in_while_mounted(mount, card, tmp_path):
    mounted = mount(card)
    (mounted.path / "new").write_bytes(DATA)
    assert files_in_a_copy(card, tmp_path) == {"old": DATA, "new": DATA}

    (mounted.path / "later").mkdir()
    tool("fusermount3", "-u", mounted)
    assert files_in_a_copy(card, tmp_path) == {"old": DATA, "new": DATA, "later": None}


def test_a_hung_vm_does_not_hold_an_opener_up(mount, card):
    mounted = mount(card, "--timeout", "3600")
    (mounted.path / "new").write_bytes(DATA)
    with stopped(mounted.qemu):
        subprocess.run(["head", "-c0", card], check=True, timeout=BREAK_SECONDS * 0.8)
    mounted.unmount()


def test_an_image_that_is_open_elsewhere_is_kept_whole(mount, card, tmp_path):
    def write_after_the_close(path):
        with path.open("r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        with mapping:
            mapping[:4] = b"late"

    with card.path.open("rb"):
        mounted = mount(card)
        top, late = mounted.path, b"late" + DATA[4:]
        for change, files in [
            (lambda: (top / "new").write_bytes(DATA), {"old": DATA, "new": DATA}),
            (lambda: write_after_the_close(top / "new"), {"old": DATA, "new": late}),
            (lambda: (top / "new").rename(top / "old"), {"old": late}),
            (lambda: os.truncate(top / "old", 4), {"old": b"late"}),
            (lambda: (top / "old").unlink(), {}),
            (lambda: os.mknod(top / "empty"), {"empty": b""}),
            (lambda: (top / "folder").mkdir(), {"empty": b"", "folder": None}),
        ]:
            change()
            with stopped(mounted.qemu):
                assert files_in_a_copy(card, tmp_path) == files
        mounted.unmount()


@pytest.fixture
def device(card):
    made = subprocess.run(["/sbin/losetup", "--find", "--show", card], capture_output=True)
    if made.returncode != 0:
        pytest.skip(f"no loop device: {made.stderr.decode()}")
    yield (path := made.stdout.decode().strip())
    tool("losetup", "--detach", path)


def test_umount_waits_for_a_block_device(device, mount, card, tmp_path):
    mounted = mount(device)
    (mounted.path / "new").write_bytes(DATA)
    assert "is it mounted?" in mount(device, status=2).run.stderr
    with ThreadPoolExecutor() as pool, stopped(mounted.qemu):
        umount = pool.submit(tool, "umount", "-c", mounted)
        assert not wait([umount], timeout=0.5).done
    umount.result(PATIENCE)
    assert files_in_a_copy(card, tmp_path) == {"old": DATA, "new": DATA}

    mounted = mount(device)
    (mounted.path / "new").unlink()
    assert mounted.unmount().stderr == ""
    assert files_in_a_copy(card, tmp_path) == {"old": DATA}
