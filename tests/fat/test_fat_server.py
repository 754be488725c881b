"""The fat server in the guest, with dosfstools and mtools as oracles."""

import datetime
import hashlib
import random
import struct

import pytest

from baklava.tracing import file
from baklava_measure.trace import summary
from baklava_measure.trace.requests import Analysis
from support import KERNEL, MIB, Image
from volume.in_the_guest import IGNORES_CASE, run_model

LAYOUTS = {
    "fat12": {"size": 1440 * 1024},
    "fat16 with 4096-byte sectors": {"size": 32 * MIB, "fat": 16, "mkfs": ["-S4096", "-s1"]},
    "fat32 with one table": {"size": 40 * MIB, "fat": 32, "mkfs": ["-s1", "-f1", "-n", "DCIM"]},
}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def stack(baklava, disk='image = "card0.img"', fat=""):
    return baklava.stack(f"""
        [server.disk]
        type = "ramdisk"
        {disk}
        [server.fat]
        type = "fat"
        on = "disk"
        {fat}
        [app.shell]
        program = "shell"
        root = "fat"
    """)


def root_entry(image, short_name):
    data = image.path.read_bytes()
    return data[data.index(short_name) :][:32]


def modified(image, short_name):
    time, date = struct.unpack_from("<HH", root_entry(image, short_name), 22)
    fields = 1980 + (date >> 9), date >> 5 & 15, date & 31, time >> 11, time >> 5 & 63
    return datetime.datetime(*fields, tzinfo=datetime.UTC)


def patch(image, short_name, offset, data):
    whole = bytearray(image.path.read_bytes())
    start = whole.index(short_name) + offset
    whole[start : start + len(data)] = data
    image.path.write_bytes(whole)


@pytest.fixture
def out(tmp_path):
    return Image(tmp_path / "out.img")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_what_mtools_wrote_and_writes_what_it_reads(baklava, make_image, out, layout):
    names = ["small.c", "LARGE.C", "Both.c", "HALF.c", ".rc", "v1.2.3", "año 名前.txt"]
    names += ["n" * length for length in (13, 14, 26, 255)]
    names += [f"picture number {number}.jpeg" for number in range(40)]
    files = {f"/DCIM/{name}": noise(index * 300, index) for index, name in enumerate(names)}
    card = make_image(files | {f"/HOLE{n:02}": noise(4096) for n in range(40)}, **LAYOUTS[layout])
    card.mtools("mdel", "::/HOLE?[02468]")
    files["/DCIM/in pieces"] = noise(200_001)
    card.add({"/DCIM/in pieces": files["/DCIM/in pieces"]})

    run = baklava.shell(
        "find /DCIM -type f -exec sha256sum {} +",
        "mkdir -p /a/b",
        "cp -r /dcim /a/b/copy",
        "mv /a/b/copy /Moved",
        "mv /Moved/small.c /Moved/SMALL.C",
        "mv /Moved/Both.c /Moved/HALF.c",
        "echo more >> /Moved/SMALL.C",
        "truncate -s 9000 /Moved/v1.2.3",
        "rm -r /a",
        options=["--image", card, "--save", out],
    )

    sums = [f"{hashlib.sha256(data).hexdigest()}  {path}" for path, data in files.items()]
    assert sorted(run.lines) == sorted(sums)
    out.fsck()
    expected = card.tree("/DCIM")
    expected["SMALL.C"] = expected.pop("small.c") + b"more\n"
    expected["HALF.c"] = expected.pop("Both.c")
    expected["v1.2.3"] = expected["v1.2.3"].ljust(9000, b"\0")
    assert out.tree("/Moved") == expected


def test_random_operations_with_and_without_bypass(baklava, make_image, tmp_path):
    cards = [
        make_image(size=10 * MIB, fat=12, mkfs=["-s8"]),
        make_image(size=9 * MIB, fat=16, mkfs=["-s1"]),
    ]
    images = [card.path for card in cards]
    for name in run_model(baklava, "fat", images, IGNORES_CASE, 1800):
        Image(tmp_path / name).fsck()


def test_reading_changes_no_byte(baklava, make_image, out):
    card = make_image({"/d/f": b"text"}, size=40 * MIB, fat=32, mkfs=["-s1"])
    baklava.shell("ls -lR /", "cat /d/f", "df", "sync", options=["--image", card, "--save", out])
    assert out.path.read_bytes() == card.path.read_bytes()


def test_read_only_and_codepage(baklava, make_image, out):
    card = make_image({"/XL": b"text"})
    patch(card, b"XL         ", 0, b"\x9d")
    options = [stack(baklava, fat="read_only = true\ncodepage = 850"), "--save", out]
    run = baklava.shell("ls /", "rm /øl", options=options, status=1)
    assert run.lines == ["ØL"]
    assert "Read-only file system" in run.stderr
    assert out.path.read_bytes() == card.path.read_bytes()


def test_a_write_through_a_route_sets_the_local_time(baklava, make_image, out):
    card = make_image({"/OLD": noise(5000), "/PATCH": b"new"})
    patch(card, b"OLD        ", 22, bytes(4))
    options = [stack(baklava, fat='utc_offset = "-08:00"'), "--save", out]
    # In `auto`, fat would carry the one read of the small file.
    commands = ["transfer string", "dd if=/PATCH of=/OLD conv=notrunc", "stats"]
    run = baklava.shell(*commands, options=options)
    assert out.read("/OLD") == b"new" + noise(5000)[3:]
    assert [line.split()[2] for line in run.lines if line.startswith("fat ")] == ["0"]
    local = datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=8)
    assert abs(modified(out, b"OLD        ") - local) < datetime.timedelta(minutes=5)


def test_a_formatted_volume_fills_to_its_last_byte(baklava, out):
    options = [stack(baklava, disk='size = "1MiB"', fat="format = true"), "--save", out]
    commands = ["truncate -s 600000 /first", "cp /first /second"]
    run = baklava.shell(*commands, options=options, status=1)
    assert "No space left on device" in run.stderr
    out.fsck()
    assert b" 0 bytes free" in out.mtools("mdir", "::/")


def test_a_volume_that_is_not_fat_is_named_and_not_formatted(baklava, tmp_path):
    (tmp_path / "card0.img").write_bytes(b"\xeb\x76\x90EXFAT   ".ljust(MIB, b"\0"))
    run = baklava.shell("ls /", options=[stack(baklava, fat="format = true")], status=1)
    assert "fat: not a FAT volume: it is exFAT" in run.stderr


@pytest.mark.skipif(bool(KERNEL), reason="only the native kernel can trace")
def test_flushes_are_left_out_only_directly_on_a_ramdisk(baklava, tmp_path):
    layers = baklava.stack("""
        server.bare = { type = "ramdisk", size = "2M" }
        server.direct = { type = "fat", on = "bare", format = true }
        server.disk = { type = "ramdisk", size = "2M" }
        server.cache = { type = "cache", on = "disk" }
        server.cached = { type = "fat", on = "cache", format = true }
        app.shell = { program = "shell", root = "direct" }
    """)
    baklava.shell("mkdir /d", "sync", options=[layers, "--trace", tmp_path / "trace"])
    analysis = Analysis(file.read(tmp_path / "trace"))
    lines = summary.lines(analysis.requests, analysis.names)
    flushed = {line.server for line in lines if line.operation == "File.flush"}
    assert "direct" in flushed and "cache" in flushed and "bare" not in flushed
