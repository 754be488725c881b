"""Damaged images, through `baklava run`: the damage is named, and no byte of the image changes."""

import struct

import pytest

import luks_volumes as luks
from support import MIB


def poke(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_a_cross_linked_file_is_not_written_and_the_others_stay_readable(baklava, make_image):
    card = make_image({"/D/INNER": b"inner\n", "/FILE": bytes(600), "/SOUND": b"sound\n"}, MIB)
    before = card.path.read_bytes()
    poke(
        card.path,
        before.index(b"FILE       ") + 26,
        before[before.index(b"D          ") + 26 :][:2],
    )
    before = card.path.read_bytes()

    commands = b"dd if=/SOUND of=/FILE conv=notrunc\ncat /FILE\nmkdir /x\ncat /SOUND /D/INNER\n"
    run = baklava("run", "--disk", card, input=commands, status=None)

    assert 'damaged, and now read-only: "FILE" is cross-linked' in run.stderr
    assert "cat: /FILE: Input/output error" in run.stderr
    assert run.stderr.count("Read-only file system") == 2  # Opening /SOUND has found the damage.
    assert run.lines == ["sound", "inner"]
    assert card.path.read_bytes() == before


def entry(kind, start, sectors):
    return struct.pack("<4xB3xII", kind, start, sectors)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (entry(0x0C, 4096, 0xFFFFFFFF), "partition 1 lies beyond the end of the disk"),
        (entry(0xEE, 1, 2047), "the GPT has a header of an impossible size"),
    ],
    ids=["mbr", "gpt"],
)
def test_an_impossible_partition_table(baklava, tmp_path, entries, words):
    table = bytes(446) + entries.ljust(64, b"\0") + b"\x55\xaaEFI PART" + b"\xff" * 84
    (tmp_path / "disk.img").write_bytes(table.ljust(MIB, b"\0"))
    assert words in baklava.shell("ls", options=["--image", "disk.img"], status=1).stderr


@pytest.mark.parametrize(
    ("options", "places", "words"),
    [
        (("--type", "luks1", *luks.PBKDF2[2:]), [212], "keyslot 0 asks for 4294967295 iterations"),
        (luks.PBKDF2, [8, 16384 + 4096], "impossible size or offset, and its second has a wrong"),
    ],
    ids=["luks1", "luks2"],
)
def test_an_impossible_luks_header(baklava, tmp_path, options, places, words):
    key = tmp_path / "key"
    key.write_text("secret")
    volume = luks.format_luks(tmp_path / "luks.img", key, *options, "--offset", "4096")
    for place in places:
        poke(volume, place, b"\xff" * 4)
    run = baklava.shell("ls", options=["--image", volume, "--key-file", key], status=1)
    assert "the LUKS header is damaged" in run.stderr
    assert words in run.stderr
