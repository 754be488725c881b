import struct
from pathlib import Path

import pytest

from guest_cases import fat_and_guards, run_cases
from support import BIN, MIB

CACHE = '[server.cache]\ntype = "cache"\non = "disk"\nsize = "1MiB"\n'


def volume(make_image, aligned, files=None):
    """4 KiB clusters, which start on a page boundary or one sector off."""
    card = make_image(files, size=32 * MIB, mkfs=["-a", "-s8", "-R8" if aligned else "-R9", "-f1"])
    reserved, fats, entries, fat_sectors = struct.unpack_from("<HBH3xH", card.path.read_bytes(), 14)
    assert ((reserved + fats * fat_sectors + entries // 16) % 8 == 0) == aligned
    return card


@pytest.mark.parametrize("cached", [False, True], ids=["ramdisk", "cache"])
@pytest.mark.parametrize("alignment", ["aligned", "unaligned"])
def test_mappings(baklava, make_image, alignment, cached):
    layers, top = fat_and_guards(True)
    if cached:
        layers = CACHE + layers.replace('on = "disk"', 'on = "cache"')
    card = volume(make_image, alignment == "aligned")
    source = Path("tests/libfs/guest/mappings.cc")
    saved = run_cases(baklava, source, card, layers, top, puppets=(), arguments=[alignment])
    words = 2 * MIB // 4
    assert saved.read("/large") == struct.pack(f"<{words}I", *range(0, 2 * words, 2))


def test_touching_bytes_that_are_gone_ends_only_that_task(baklava, make_image):
    card = volume(make_image, True, {"/program": (BIN / "test-gone").read_bytes()})
    kept = ("echo hello > /note", "/program /note crash || /program /note", "cat /note")
    run = baklava.shell(*kept, "/program || stat -c %s /gone", options=["--image", card], status=3)
    assert run.lines == ["herro", "0 0 a", "4096"]
    assert "crashed: page fault reading" in run.stderr
