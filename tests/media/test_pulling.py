"""Media that are pulled, changed or failing, with a user at the shell."""

import os
import random
import time
from pathlib import Path

import pytest

from baklava.stack import Choices, default_stack
from disk.test_disk import devices, drive, error
from luks_volumes import encrypt_luks2
from support import KERNEL, MIB, Image, outlives_a_task
from tests.partition.disks import partitioned
from usb.test_usb import XHCI, attended

PHOTO = random.Random(1).randbytes(300_000)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_media():
    return default_stack(Choices(opens_media=True))


def plug(user, name, image):
    user.ask("blockdev-add", driver="file", filename=str(image), **{"node-name": name})
    user.ask("device_add", driver="usb-storage", id=name, drive=name, port="1")


@outlives_a_task
def test_a_stick_pulled_in_mid_write_costs_no_more_than_a_power_cut(make_image):
    stick, twin = make_image({"/photo": PHOTO}, size=64 * MIB), Image(Path("twin.img"))
    twin.path.write_bytes(before := stick.path.read_bytes())
    qemu = drive("first", stick, throttle="bps-write=1000000")
    qemu += devices(XHCI, "usb-storage,id=first,drive=first,port=1")

    def written(user):
        return user.ask("query-blockstats")[0]["stats"]["wr_bytes"]

    def actions(user):
        assert not user.run("open -w usb1; cp /media/usb1/photo /media/usb1/synced; sync")
        user.begin("dd if=/dev/zero of=/media/usb1/big bs=1M count=40 conv=fsync status=none")
        deadline = time.monotonic() + 30
        while written(user) < MIB:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        user.ask("device_del", id="first")
        plug(user, "twin", twin)
        user.see("dd: .*Input/output error", "stderr")
        user.run("true")

        assert "Input/output error" in user.run("echo late > /media/usb1/late; sync")
        user.run("disks")
        user.see(r"usb2 +64M fat16 .*\nusb1 .* gone, but writable at /media/usb1")
        assert "no disk 'usb1'" in user.run("open usb1")
        assert "not cleanly: what was written since the last sync" in user.run("close usb1")

        assert not user.run("open usb2; cmp /media/usb2/photo /media/usb2/photo")
        assert not user.run("close usb2; open --raw usb2")
        user.ask("device_del", id="twin")
        errors = user.run("dd if=/media/usb2 of=/rest bs=64K skip=3 seek=1 count=9 conv=noerror")
        assert "at byte 196608: the disk is gone; resume with skip=3 seek=1\n0+0 rec" in errors
        assert "zeros" not in errors
        assert "close:" not in user.run("close usb2")  # It had nothing to lose.
        plug(user, "again", stick)
        user.run("open -w usb3")
        assert not user.run("echo back > /media/usb3/back; close usb3")

    assert attended(with_media(), qemu, actions) == 1
    assert twin.path.read_bytes() == before
    stick.fsck()
    files = stick.tree()
    assert set(files.pop("big", b"")) <= {0}
    assert files == {"photo": PHOTO, "synced": PHOTO, "back": b"back\n"}


@outlives_a_task
def test_a_failing_disk_is_imaged_and_a_killed_open_leaves_nothing(make_image):
    (key := Path("key")).write_bytes(b"key")
    locked, target = encrypt_luks2(make_image(size=MIB), Path("locked"), key), make_image()
    (failing := Path("failing")).write_bytes(contents := random.Random(2).randbytes(MIB))
    qemu = drive("failing", failing, errors=[error("read", 300_000, once=False)])
    qemu += drive("locked", locked) + drive("target", target)
    qemu += drive("changing", make_image(size=MIB)) + devices("virtio-blk-pci,drive=changing")
    qemu += devices(
        *(f"nvme,drive={name},serial={name}" for name in ("failing", "locked", "target"))
    )

    def actions(user):
        assert not user.run("open --raw nvme0; open -w nvme2")
        copy = "dd if=/media/nvme0 of=/media/nvme2/copy bs=64K conv=noerror status=none"
        errors = user.run(f"{copy} || echo incomplete")
        assert "at byte 262144; 65536 bytes are zeros in the copy" in errors
        user.see("incomplete\n")

        # Unless the host is slow, `crypt` is waiting for a passphrase by then.
        os.write(user.keys, b"open nvme1 & sleep 2; kill -KILL %1; wait; echo killed\n")
        user.see("killed\n")
        assert not user.run("disks; stack | grep -c nvme1; true")
        user.see(r"nvme1 +2.0M luks[^$]*\n0\n")

        assert not user.run("open --raw virtio0")
        user.ask("block_resize", device="changing", size=2 * MIB)
        errors = user.run("kill virtio0; head -c 1 /media/virtio0 > /dev/null")
        assert "the disk has changed" in errors
        assert "Input/output error" in errors

    assert attended(with_media(), qemu, actions) == 3
    assert target.read("/copy") == contents[:262144] + bytes(65536) + contents[327680:]


def test_no_disk_is_taken_for_another_and_each_partition_hears_of_a_loss(make_image, tmp_path):
    card, later, fixed = (make_image(size=MIB) for _ in range(3))
    last = make_image({"/last": b""}, size=MIB)
    untouched = later.path.read_bytes()
    table = "label: gpt\nstart=2048, size=2048\nstart=4096, size=2048\n"
    disk = partitioned(tmp_path / "disk.img", table, {1: b"one", 2: b"two"})
    qemu = drive("card", card) + drive("fixed", fixed) + ["-drive", "id=empty,if=none"]
    qemu += drive("disk", disk, errors=[error("flush")])
    qemu += devices("sdhci-pci", "sd-card,drive=empty", "sdhci-pci", "sd-card,drive=card")
    qemu += devices("ide-hd,drive=fixed,bus=ide.2", "nvme,drive=disk,serial=1")

    def insert(user, image):
        user.ask("blockdev-change-medium", device="empty", filename=str(image.path), format="raw")

    def actions(user):
        assert not user.run("disks")
        user.see(r"\nahci2 .*\n(nvme0.*\n){3}sd1 .*\nended")
        insert(user, later)
        assert not user.run("open -w sd1; echo mine > /media/sd1/new; close sd1; open sd0")
        insert(user, last)
        assert "open: " in user.run("open sd0")
        assert not user.run("close sd0; open sd0; cat /media/sd0/last")

        first, second = "/media/nvme0p1", "/media/nvme0p2"
        assert not user.run("open -w --raw nvme0p1; open -w --raw nvme0p2")
        assert "same file" not in user.run(f"cp {first} {second}")
        assert not user.run(f"echo 2 | dd of={second} conv=notrunc status=none")
        assert "Input/output" in user.run(f"echo 1 | dd of={first} conv=notrunc,fsync status=none")
        if not KERNEL:  # No restart makes it forgotten, whether it was told yet or not.
            user.run("kill nvme0; kill nvme0p1.partition; kill nvme0p2.partition")
        assert "not cleanly" in user.run("close nvme0p2")
        assert not user.run("open -w --raw nvme0p2; close nvme0p2")
        assert "not cleanly" in user.run("close nvme0p1")

    assert attended(with_media(), qemu, actions) == 1
    assert (card.read("/new"), later.path.read_bytes()) == (b"mine\n", untouched)
