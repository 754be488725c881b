"""What Linux's caches make of cards that are damaged, cut short or oddly named."""

import errno
import os
import random
import subprocess

import pytest

from support import ENVIRONMENT, MIB

ONE, TWO, THREE = (random.Random(seed).randbytes(20_000) for seed in range(3))


def error_of_reading(path):
    with pytest.raises(OSError) as raised:
        path.read_bytes()
    return raised.value.errno


def test_cross_linked_files_never_reach_the_page_cache(mount, make_image):
    card = make_image({"/A": ONE, "/B": TWO, "/C": THREE}, MIB)
    first = card.find(b"A          ") + 26
    card.poke(card.find(b"B          ") + 26, card.path.read_bytes()[first : first + 2])
    top = mount(card).path
    assert [error_of_reading(top / name) for name in "ABAB"] == [errno.EIO] * 4
    assert (top / "C").read_bytes() == THREE


def test_missing_bytes_are_an_error_and_no_end_of_file(mount, make_image):
    card = make_image({"/A": ONE, "/B": TWO}, fat=16)
    os.truncate(card, card.find(TWO) + 10_001)
    top = mount(card).path
    assert (top / "A").read_bytes() == ONE
    assert error_of_reading(top / "B") == errno.EIO
    assert (top / "B").stat().st_size == len(TWO)


def test_of_one_name_twice_listing_stat_and_read_agree(mount, make_image):
    card = make_image({"/A.TXT": ONE[:700], "/B.TXT": TWO[:800]}, MIB)
    card.poke(card.find(b"B       TXT"), b"A")
    top = mount(card).path
    assert [(each.name, each.stat().st_size) for each in os.scandir(top)] == [("A.TXT", 700)]
    assert (top / "A.TXT").read_bytes() == ONE[:700]


def test_times_follow_a_zone_that_tz_spells_out(mount, make_image, monkeypatch):
    card = make_image({"/WINTER": b"", "/SUMMER": b""}, MIB)
    times = {"WINTER": 1705320000, "SUMMER": 1721044800}  # Both at noon, UTC.
    monkeypatch.setitem(ENVIRONMENT, "TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    mounted = mount(card)
    for name, time in times.items():
        os.utime(mounted.path / name, (time, time))
    mounted.unmount()
    hours = [card.path.read_bytes()[card.find(name.encode()) + 23] >> 3 for name in times]
    assert hours == [13, 14]


def test_salvage_lets_cp_keep_the_start_of_a_cut_file(mount, make_image, tmp_path):
    card = make_image({"/A": ONE, "/B": TWO, "/C": THREE}, fat=16)
    card.poke(card.find(b"A          "), bytes(32))
    os.truncate(card, card.find(THREE) + 3 * 4096)
    top = mount(card, "--salvage").path
    assert sorted(each.name for each in top.iterdir()) == ["B", "C", "FOUND.000"]
    assert (top / "B").read_bytes() == TWO
    assert (top / "FOUND.000/FILE0000.CHK").read_bytes().startswith(ONE)
    assert subprocess.run(["cp", top / "C", tmp_path], capture_output=True).returncode == 1
    assert (tmp_path / "C").read_bytes() == THREE[: 3 * 4096]


def test_fallocate_shows_none_of_a_cards_old_bytes(mount, make_image):
    card = make_image({"/OLD": ONE * 45}, MIB)
    mounted = mount(card)
    (mounted.path / "OLD").unlink()
    with (mounted.path / "new").open("w+b", buffering=0) as file:
        file.write(b"start")
        os.posix_fallocate(file.fileno(), 100, 800_000)
        with pytest.raises(OSError, match="No space"):
            os.posix_fallocate(file.fileno(), 0, MIB)
        assert os.pread(file.fileno(), MIB, 0) == b"start".ljust(800_100, b"\0")
    mounted.unmount()
    card.fsck()
    assert card.read("/new") == b"start".ljust(800_100, b"\0")
