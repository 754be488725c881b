"""The default image on a PC with no legacy devices, used as one would to rescue a stick."""

import random

import pytest

from support import KERNEL, MIB, tool
from tests.pc.emulated_pc import switch_on

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="GRUB boots only the native kernel")

MACHINE = "q35,pit=off,pic=off,i8042=off"
PROMPT = r"baklava:/\$ █\Z"
FILES = {f"Été {size}.jpg": random.Random(size).randbytes(size) for size in (0, 4097, 2 * MIB)}


def test_boot_from_a_stick_and_copy_another_to_nvme(baklava, make_image, tmp_path):
    baklava("iso", "-o", "boot.iso")
    image, target = tmp_path / "boot.iso", tmp_path / "nvme.img"
    stick = make_image({f"/d/{name}": data for name, data in FILES.items()}, mkfs=["-n", "PHOTOS"])
    tool("mkfs.ext4", "-q", "-L", "rescue", target, "16M")
    before = image.read_bytes(), stick.path.read_bytes()
    options = ["-drive", f"id=target,if=none,format=raw,file={target.name}"]
    for device in "usb-hub,port=2", "usb-kbd,port=2.3", "nvme,drive=target,serial=1":
        options += ["-device", device]

    with switch_on(image, "uefi", MACHINE, "usb", options=options, iommu=True) as pc:
        pc.see(PROMPT)
        pc.ask("blockdev-add", driver="file", filename=stick.path.name, **{"node-name": "stick"})
        pc.ask("device_add", driver="usb-storage", id="second", drive="stick", port="3")
        pc.type("disks\n")
        listing = pc.see(rf"usb2 +16M fat16 +PHOTOS .*\n{PROMPT}")
        assert "rescue" in listing
        assert "usb1 " in listing
        pc.type("open usb2; open -w nvme0; cp -r /media/usb2/d /media/nvme0\n")
        pc.see(rf"nvme0 is writable at /media/nvme0\n{PROMPT}")
        pc.ask("device_del", id="second")
        pc.type("disks; close usb2 nvme0\n")
        pc.see(rf"usb2 .* gone, but .*\nusb2 is closed.*\nnvme0 is closed.*\n{PROMPT}")
        pc.type("poweroff\n")
        assert pc.switched_off()

    assert (image.read_bytes(), stick.path.read_bytes()) == before
    stick.fsck()
    tool("e2fsck", "-fn", target)
    tool("debugfs", "-R", "rdump /d .", target, cwd=tmp_path)
    assert {path.name: path.read_bytes() for path in (tmp_path / "d").iterdir()} == FILES
