"""Mounts of qcow2 images. The proxy moves the bytes by itself, and the file grows below it."""

import errno
import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import linux_oracle
from mount.served import served, tree
from mount.test_durability import kill_under_a_writer, write_synced
from mount.test_growth import append_while_the_vm_stands, appending, check_against_a_model
from qcow2.images import packed, partitioned, unpacked
from qcow2.test_stacks import IN_A_DISK, SHELL
from support import MIB, tool

DATA = random.Random(1).randbytes(700_000)


def test_bytes_go_past_the_vm(mount, make_image):
    """The old ones are in the backing image, and the new ones go to the overlay."""
    base = packed(partitioned(make_image({"/old": DATA}, size=16 * MIB, mkfs=("-s", "4"))))
    image = base.with_name("overlay.qcow2")
    with served(mount, base, "--overlay", image) as mounted, ThreadPoolExecutor(1) as pool:
        with (mounted.path / "old").open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
            assert os.pread(file.fileno(), 1, 300_000) == DATA[300_000:][:1]
            mounted.qemu.send(signal.SIGSTOP)
            try:
                found = pool.submit(os.pread, file.fileno(), 4096, 600_000).result(30)
            finally:
                mounted.qemu.send(signal.SIGCONT)
            assert found == DATA[600_000:][:4096]
        with appending(mounted.path / "new") as file:
            assert any(append_while_the_vm_stands(mounted, file, pool) for _ in range(10))
            mounted.qemu.send(signal.SIGCONT)
            length = file.tell()
    card = unpacked(image, start=MIB)
    card.fsck()
    assert card.tree() == {"old": DATA, "new": b"new" * (length // 3)}


def test_a_compressed_image_with_a_snapshot_against_a_model(mount, make_image):
    card = make_image({"/old": b"OLD" * MIB}, size=16 * MIB, mkfs=("-s", "4"))
    card.mtools("mdel", "::/old")
    image = packed(card, "-c", "-o", "compression_type=zstd,cluster_size=16k")
    tool("qemu-img", "snapshot", "-c", "before", image)
    with served(mount, image) as mounted:
        model = check_against_a_model(mounted.path, random.Random(2))
    (after := unpacked(image)).fsck()
    assert after.tree() == {"log": model}
    before = unpacked(image, "-l", "snapshot.name=before")
    assert before.path.read_bytes() == card.path.read_bytes()


def test_synced_data_outlives_the_proxy(mount, make_image):
    def make(files):
        return packed(make_image(files, size=64 * MIB), "-o", "cluster_size=4k")

    image, workload = kill_under_a_writer(mount, make)
    (card := unpacked(image)).fsck()
    workload.check(card.tree())


def test_a_full_host_disk_loses_nothing(small_disk, mount, make_image):
    image = small_disk / "vm.qcow2"
    image.write_bytes(packed(make_image(size=16 * MIB), "-o", "cluster_size=4k").read_bytes())
    with served(mount, image) as mounted:
        write_synced(mounted.path / "kept", DATA)
        with appending(mounted.path / "big") as file, pytest.raises(OSError) as caught:
            while True:
                file.write(DATA[:20_000])
        assert caught.value.errno == errno.ENOSPC
        assert os.statvfs(small_disk).f_bavail < 8
        files = tree(mounted.path)
    (card := unpacked(Path(shutil.copy(image, small_disk.parent)))).fsck()
    assert card.tree() == files and files["kept"] == DATA


def test_a_full_host_disk_under_run(small_disk, baklava, make_image):
    image = small_disk / "vm.qcow2"
    image.write_bytes(packed(make_image({"/old": DATA}), "-o", "cluster_size=4k").read_bytes())
    options = [baklava.stack(IN_A_DISK.format(image) + SHELL)]
    run = baklava.shell("cp /old /new || rm /new", options=options)
    assert run.stderr.count("\n") == 1 and "No space left" in run.stderr
    (card := unpacked(Path(shutil.copy(image, small_disk.parent)))).fsck()
    assert card.tree() == {"old": DATA}


@linux_oracle.needed
def test_linux_and_a_mount_take_turns(mount, make_image):
    options = "-c", "-o", "lazy_refcounts=on,extended_l2=on"
    image = packed(partitioned(make_image({"/old": DATA}, size=64 * MIB)), *options)
    disks = [linux_oracle.Disk(image, "vfat", format="qcow2", partition=1)]
    linux_oracle.boot(disks, "cp 0/old 0/theirs")
    tool("qemu-img", "snapshot", "-c", "theirs", image)
    with served(mount, image) as mounted:
        assert tree(mounted.path) == {"old": DATA, "theirs": DATA}
        write_synced(mounted.path / "old", b"changed", "r+b", 100_000)
        (mounted.path / "ours").write_bytes(DATA * 20)
        ours = {name: linux_oracle.digest(data) for name, data in tree(mounted.path).items()}
    unpacked(image, start=MIB).fsck()
    found = linux_oracle.boot(disks)
    assert {name: file.sha256 for name, file in found.trees[0].items() if name != "."} == ours
    assert found.complaints == []
