"""Cards that other systems left dirty, damaged or cut short: nothing more is lost."""

import os
import random
import struct

import pytest

from support import MIB, tool

PHOTOS = {f"/DCIM/IMG_{n:04}.JPG": random.Random(n).randbytes(5000) for n in range(40)}


@pytest.fixture
def card(make_image):
    return make_image(PHOTOS, size=40 * MIB, fat=32, mkfs=["-s1"])


def mark_dirty(card):
    card.poke(65, b"\x01")


def test_an_interrupted_recording_survives_reads_writes_and_restarts(baklava, card):
    clip = random.Random(0).randbytes(100 * 512)
    card.add({"/CLIP.MP4": clip})
    entry = card.find(b"CLIP    MP4")
    card.poke(entry + 20, bytes(2))
    card.poke(entry + 26, bytes(6))
    mark_dirty(card)
    before = card.path.read_bytes()

    run = baklava.shell("ls -lR /", "cat /DCIM/IMG_0001.JPG", options=["--disk", card])
    assert run.stderr.count("not cleanly unmounted") == 1
    assert card.path.read_bytes() == before

    commands = ["cp -r /DCIM /one", "sync", "kill fat", "cp -r /DCIM /two"]
    run = baklava.shell(*commands, options=["--disk", card])
    assert run.stderr.count("not cleanly unmounted") == 1
    assert card.path.read_bytes()[65] == 1
    tool("sh", "-c", 'fsck.fat -a "$0" || fsck.fat -n "$0"', card)
    assert card.read("/FSCK0000.REC") == clip
    assert card.tree("/two") == card.tree("/DCIM")


@pytest.mark.parametrize("dirty", [False, True])
def test_a_zeroed_directory_sector_is_damage(baklava, card, dirty):
    places = {path: card.find(f"{path[6:14]}JPG".encode()) for path in PHOTOS}
    sector = sorted(places.values())[20] // 512 * 512
    surviving = [path[6:] for path, place in places.items() if place // 512 * 512 != sector]
    last = max(places, key=places.get)
    card.poke(sector, bytes(512))
    if dirty:
        mark_dirty(card)
    before = card.path.read_bytes()

    run = baklava.shell("ls /DCIM", options=["--disk", card], status=1)
    assert run.stderr.count('damaged, and now read-only: "DCIM" has a gap') == 1
    assert run.lines == surviving
    run = baklava.shell("ls /DCIM/*", options=["--disk", card], status=1)
    assert run.lines == [f"/DCIM/{name}" for name in surviving]
    assert "/DCIM/*: Input/output error" in run.stderr
    run = baklava.shell(f"cat {last}", "touch /x", options=["--disk", card], status=1)
    assert run.stdout == PHOTOS[last]
    assert "Read-only file system" in run.stderr
    assert card.path.read_bytes() == before


def test_a_cross_linked_file_gives_no_byte(baklava, card):
    first = card.find(b"IMG_0000JPG") + 26
    card.poke(card.find(b"IMG_0001JPG") + 26, card.path.read_bytes()[first : first + 2])
    for name in "IMG_0000.JPG", "IMG_0001.JPG":
        run = baklava.shell(f"cat /DCIM/{name}", options=["--image", card], status=1)
        assert (run.stdout, "cross-linked" in run.stderr) == (b"", True)


@pytest.mark.parametrize("option", ["--image", "--disk"])
def test_an_image_that_ends_early_gives_its_whole_files(baklava, make_image, option):
    whole, cut = PHOTOS["/DCIM/IMG_0000.JPG"], PHOTOS["/DCIM/IMG_0001.JPG"]
    card = make_image({"/A": whole, "/B": cut}, fat=16)
    os.truncate(card, card.find(cut) + len(cut) - 1)
    size = card.path.stat().st_size

    run = baklava.shell("cat /A", "touch /new", options=[option, card])
    assert (run.stdout, run.stderr) == (whole, "")
    run = baklava.shell("cat /B", options=[option, card], status=1)
    assert cut[:-1].startswith(run.stdout)
    assert '"B" reaches beyond the end of the image' in run.stderr
    baklava.shell("echo more >> /B", options=[option, card], status=1)
    assert card.path.stat().st_size == size


def test_an_empty_file_that_owns_a_cluster_is_no_bar_after_a_restart(baklava, card):
    card.poke(card.find(b"IMG_0000JPG") + 28, struct.pack("<I", 0))
    commands = ["echo one > /one", "sync", "kill fat", "echo two > /two"]
    baklava.shell(*commands, options=["--disk", card])
    assert (card.read("/two"), card.path.read_bytes()[65]) == (b"two\n", 0)


@pytest.mark.parametrize(("kind", "words"), [("vpc", "a dynamic VHD"), ("vdi", "a VDI image")])
def test_virtual_disks_are_named(baklava, make_image, kind, words):
    tool("qemu-img", "convert", "-O", kind, make_image(size=MIB), baklava.folder / "disk")
    assert words in baklava.shell("ls", options=["--image", "disk"], status=1).stderr


def test_salvage_gives_a_cut_file_up_to_the_cut_and_fails(baklava, card):
    photo = PHOTOS["/DCIM/IMG_0007.JPG"]
    raw = card.path.read_bytes()
    (first,) = struct.unpack_from("<H", raw, card.find(b"IMG_0007JPG") + 26)
    (reserved,), (table,) = struct.unpack_from("<H", raw, 14), struct.unpack_from("<I", raw, 36)
    for start in reserved, reserved + table:
        card.poke(start * 512 + (first + 2) * 4, bytes(4))
    card.poke(0, bytes(512))

    assert "--salvage opens it" in baklava.shell("ls", options=["--image", card], status=1).stderr
    options = ["--salvage", "--disk", card]
    run = baklava.shell("cat /DCIM/IMG_0007.JPG", options=options, status=1)
    assert run.stdout == photo[:1536]
    assert "the first 1536 of its 5000 bytes can be read" in run.stderr


def test_get_with_salvage_fails_only_if_something_is_missing(baklava, card, tmp_path):
    get = "get", "--accel", "tcg", "--salvage", card
    baklava(*get, "/DCIM", "sound")
    assert len(list((tmp_path / "sound/DCIM").iterdir())) == len(PHOTOS)

    last = max(card.find(f"{path[6:14]}JPG".encode()) for path in PHOTOS)
    card.poke(last // 512 * 512, bytes(512))  # This looks like the directory's end.
    run = baklava(*get, "/DCIM", "rest", status=1)
    assert "/DCIM: files may be missing, since the volume has lost entries" in run.stderr
    baklava(*get, "/DCIM/" + next((tmp_path / "rest/DCIM").iterdir()).name, "one")
    baklava(*get, "/", "all", status=1)
    saved = {file.read_bytes()[:5000] for file in (tmp_path / "all").glob("*/*")}
    assert saved == set(PHOTOS.values())
