"""The cache server in running stacks."""

import hashlib
import random
import re

from support import BIN, MIB, ROOT, Image, outlives_a_task, tool

DATA = random.Random(1).randbytes(4 * MIB + 123)


def test_a_sequential_read_in_small_pieces_makes_large_requests(baklava, make_image):
    card = make_image({"data": DATA})
    before = card.path.read_bytes()
    commands = ["stats", "dd if=data of=/dev/null bs=512", "stats", "route data"]

    run = baklava.shell(*commands, options=["--disk", card, "--read-only"], timeout=40)

    first, second = (line.split() for line in run.lines if line.startswith("disk "))
    requests, size = (int(second[column]) - int(first[column]) for column in (1, 2))
    assert size >= len(DATA) - 256 * 1024
    assert size / requests >= 128 * 1024
    assert "read cache" in run.lines
    assert card.path.read_bytes() == before


def test_a_small_cache_on_a_file_of_an_odd_size_in_every_mode(baklava, make_image, tmp_path):
    data = DATA[: MIB + 77]
    inner = make_image({"data": data}, 8 * MIB).path.read_bytes() + b"odd tail"
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{make_image({"inner.img": inner})}" }}
        server.outer = {{ type = "fat", on = "disk" }}
        server.cache = {{ type = "cache", on = "outer:/inner.img", size = "1MiB" }}
        server.fat = {{ type = "fat", on = "cache" }}
        app.shell = {{ program = "shell", root = "fat" }}
    """)
    modes = ["string", "registers", "fpage", "window", "mapped", "ring"]
    commands = [f"transfer {mode}; cp data {mode}; sha256sum {mode}" for mode in modes]
    out = Image(tmp_path / "out.img")

    run = baklava.shell(*commands, options=[stack, "--save", out], timeout=60)

    assert run.lines == [f"{hashlib.sha256(data).hexdigest()}  {mode}" for mode in modes]
    saved = out.read("inner.img")
    assert (len(saved), saved[-8:]) == (len(inner), b"odd tail")
    out.path.write_bytes(saved)
    out.fsck()
    assert out.tree() == dict.fromkeys(["data", *modes], data)


@outlives_a_task
def test_pins_and_write_back_when_idle(baklava, tmp_path):
    disk = tmp_path / "disk.img"
    disk.write_bytes(bytes(4 * MIB))
    tool("sfdisk", disk, input=b"2048,\n")
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{disk}" }}
        server.cache = {{ type = "cache", on = "disk" }}
        server.partition = {{ type = "partition", on = "cache" }}
        app.shell = {{ program = "{BIN / "test-pins"}", root = "partition", operator = true }}
    """)

    run = baklava("run", stack, timeout=40, status=None)

    cases = re.findall(r"^CASE\((\w+)\)", (ROOT / "tests/cache/guest/pins.cc").read_text(), re.M)
    assert run.lines == [f"ok {case}" for case in cases], run.stderr
