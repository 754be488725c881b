"""`run --boot`: the copy test through each firmware, judged by fsck.fat and mtools."""

import hashlib
import random
import re

import pytest

from support import KERNEL, MIB, ROOT, Image

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="GRUB boots only the native kernel")

SIZES = [0, 1, 4095, 4097, 70_001, 600_000]
FILES = {f"Été à Zürich/IMG {size}.JPG": random.Random(size).randbytes(size) for size in SIZES}


def copy(baklava, card, options, result):
    card.add({f"/DCIM/{name}": data for name, data in FILES.items()})
    name = list(FILES)[-1]
    run = baklava.shell("cp -r /DCIM /copy", f"sha256sum '/copy/{name}'", options=options)
    assert run.text == f"{hashlib.sha256(FILES[name]).hexdigest()}  /copy/{name}\n"
    result.fsck()
    assert result.tree("/copy") == FILES | {"Été à Zürich": None}


@pytest.mark.parametrize(
    ("firmware", "machine", "bus"),
    [
        ("bios", "pc", "virtio"),
        ("bios", "q35", "ahci"),
        ("uefi", "pc", "nvme"),
        ("uefi", "q35", "virtio"),
    ],
)
def test_copy_on_a_disk(baklava, make_image, firmware, machine, bus):
    card = make_image()
    options = ["--boot", firmware, "--machine", machine, "--disk", card, "--bus", bus]
    copy(baklava, card, options, card)
    assert {name.split("/")[0] for name in card.tree()} == {"DCIM", "copy"}  # none of OVMF's


@pytest.mark.parametrize(
    ("firmware", "size", "memory"),
    [("bios", 64 * MIB, ["--memory", "3GiB"]), ("uefi", MIB * 3 // 2 + 1024, [])],
    ids=["shortened, above 4 GiB", "whole"],
)
def test_copy_in_a_ramdisk(baklava, make_image, tmp_path, firmware, size, memory):
    card, saved = make_image(size=size), Image(tmp_path / "saved.img")
    with card.path.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"\0" if memory else b"!")
    copy(baklava, card, ["--boot", firmware, "--image", card, "--save", saved, *memory], saved)
    assert saved.path.stat().st_size == size


def test_blank_ramdisk_and_piped_commands(baklava, tmp_path):
    saved = Image(tmp_path / "saved.img")
    stack = ROOT / "stacks/blank.toml"
    baklava("run", stack, "--boot", "bios", "--save", saved, input=b"echo piped > /a\n")
    saved.fsck()
    assert saved.tree() == {"a": b"piped\n"}


def test_least_memory_that_is_accepted_is_enough(baklava):
    options = ["--boot", "bios", "--memory"]
    refusal = baklava.shell("ls", options=[*options, "1MiB"], status=2).stderr
    least = re.search(r"at least (\d+MiB)", refusal)[1]
    assert "docs" in baklava.shell("ls", options=[*options, least]).lines


def test_another_kernel_is_refused(baklava):
    assert "--kernel" in baklava("run", "--boot", "uefi", "--kernel", ".", status=2).stderr
