"""The partition server in the default stacks, on tables that sfdisk and fdisk wrote."""

import os

import pytest

from partition.disks import partitioned
from support import MIB, Image, tool


@pytest.fixture
def volume(make_image):
    def make(label, sector=512):
        options = ["-n", label, "-S", str(sector)]
        return make_image({"name": label.encode()}, 4 * MIB, mkfs=options).path.read_bytes()

    return make


@pytest.mark.parametrize("sector", [512, 4096])
@pytest.mark.parametrize("table", ["dos", "gpt"])
def test_the_fat_partition_is_found_and_nothing_else_changes(
    baklava, tmp_path, volume, table, sector
):
    script = f"label: {table}\n1MiB,4MiB,U\n"
    script += "5MiB,,Ex\n" if table == "dos" else ""
    script += "6MiB,1MiB,L\n8MiB,4MiB,L\n"
    disk = partitioned(tmp_path / "disk.img", script, {8: volume("DATA", sector)}, sector)
    before = disk.read_bytes()
    out = tmp_path / "out.img"
    options = ["--disk", disk] if table == "gpt" and sector == 512 else ["--image", disk]

    commands = ["cp name copy", "cat copy", "echo", "stats"]
    saving = ["--save", out] if "--image" in options else []
    run = baklava.shell(*commands, options=[*options, *saving], timeout=40)

    assert run.lines[0] == "DATA"
    assert run.stderr.startswith(f"partition: using partition {6 if table == 'dos' else 3}: 4 MiB")
    assert next(line for line in run.lines if line.startswith("partition ")).endswith(" 0")
    after = (out if saving else disk).read_bytes()
    assert after[: 8 * MIB] + after[12 * MIB :] == before[: 8 * MIB] + before[12 * MIB :]
    out.write_bytes(after[8 * MIB : 12 * MIB])
    Image(out).fsck()
    assert Image(out).read("copy") == b"DATA"


def test_several_are_listed_and_numbered_as_sfdisk_does(baklava, tmp_path, volume):
    script = "label: dos\n1MiB,4MiB,c\n5MiB,,Ex\n6MiB,1MiB,c\n8MiB,4MiB,c\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: volume("BOOT"), 8: volume("MY DATA")})
    assert f"{disk}6 : start=       16384," in tool("sfdisk", "--dump", disk).decode()

    run = baklava.shell("ls", options=["--image", disk], status=1, timeout=40)

    assert "--partition" in run.stderr
    assert run.stderr.splitlines()[1:] == [
        '  partition 1: 4 MiB, FAT, "BOOT"',
        '  partition 6: 4 MiB, FAT, "MY DATA"',
    ]
    options = ["--image", disk, "--partition", "6"]
    assert baklava.shell("cat name", options=options, timeout=40).text == "MY DATA"


def test_an_efi_partition_is_no_default_beside_data(baklava, tmp_path, volume):
    script = "label: gpt\n1MiB,4MiB,U\n6MiB,8MiB,EBD0A0A2-B9E5-4433-87C0-68B6B72699C7\n"
    contents = {1: volume("EFI"), 6: b"\xeb\x52\x90NTFS    "}
    stick = partitioned(tmp_path / "stick.img", script, contents)
    before = stick.read_bytes()

    run = baklava.shell("touch /mine", options=["--disk", stick], status=1, timeout=40)

    assert run.stderr.splitlines()[1:] == [
        '  partition 1: 4 MiB, EFI, FAT, "EFI"',
        "  partition 2: 8 MiB, NTFS",
    ]
    assert stick.read_bytes() == before


def test_an_efi_partition_opens_beside_what_firmware_keeps(baklava, tmp_path, volume):
    script = "label: gpt\n1MiB,4MiB,U\n6MiB,1MiB,21686148-6449-6E6F-744E-656564454649\n"
    script += "8MiB,1MiB,E3C9E316-0B5C-4DB8-817D-F92DF00215AE\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: volume("EFI")})
    assert baklava.shell("cat name", options=["--image", disk], timeout=40).text == "EFI"


def test_a_partition_longer_than_its_image_or_shorter_than_its_volume(baklava, tmp_path, volume):
    shrunk = partitioned(tmp_path / "shrunk.img", "label: dos\n1MiB,,e\n", {1: volume("PI")})
    os.truncate(shrunk, 5 * MIB)
    tight = partitioned(tmp_path / "tight.img", "label: dos\n1MiB,1MiB,e\n", {1: volume("PI")})
    for disk, end in (shrunk, 5 * MIB), (tight, 2 * MIB):
        before = disk.read_bytes()
        commands = ["cat name", "truncate -s 900000 /fits", "truncate -s 4000000 /large"]
        run = baklava.shell(*commands, options=["--disk", disk], status=1, timeout=40)
        assert run.text == "PI"
        assert run.stderr.endswith("'/large' at 4000000 bytes: No space left on device\n")
        assert disk.read_bytes()[end:] == before[end:]


def test_a_backup_gpt_is_used_and_not_restored(baklava, tmp_path, volume):
    disk = partitioned(tmp_path / "disk.img", "label: gpt\n1MiB,4MiB\n", {1: volume("DATA")})
    with disk.open("r+b") as file:
        file.seek(512)
        file.write(bytes(512))
    before = disk.read_bytes()

    run = baklava.shell("cat name", options=["--disk", disk], timeout=40)

    assert run.text == "DATA"
    assert run.stderr == "partition: the GPT is missing, so its backup is used\n"
    assert disk.read_bytes() == before


def test_a_single_foreign_partition_is_named(baklava, tmp_path):
    ntfs = b"\xeb\x52\x90NTFS    "
    disk = partitioned(tmp_path / "disk.img", "label: dos\n1MiB,,7\n", {1: ntfs})

    run = baklava.shell("ls", options=["--image", disk], status=1, timeout=40)

    assert run.stderr == f"baklava: partition 1 of {disk} is NTFS, which Baklava does not open\n"
