"""The store as a server: the checks that each format gets, and the kill test."""

import random
import zlib

import pytest

from restart.torture import SEED, needs_restart, torture
from support import MACHINE, MIB
from volume.in_the_guest import ALL_OF_POSIX, conform, run_model


def make_store(baklava, image, size, *commands):
    """Its free blocks hold noise, so that stale bytes in a file would show."""
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", size = {size} }}
        server.store = {{ type = "store", on = "disk", format = true }}
        app.shell = {{ program = "shell", root = "store" }}
    """)
    baklava.shell(*commands, options=[stack, "--save", image])
    used = image.read_bytes()[: MIB // 2]
    image.write_bytes(used + random.Random(SEED).randbytes(size - len(used)))
    return image


def test_it_conforms(baklava):
    conform(baklava, "store")


@pytest.mark.long
def test_random_operations_with_and_without_bypass(baklava, tmp_path):
    image = make_store(baklava, tmp_path / "in.img", 12 * MIB, "branch snapshot main old")
    for name in run_model(baklava, "store", [image], ALL_OF_POSIX, 1800):
        baklava("scrub", *MACHINE, name)


@needs_restart
def test_kills(baklava, tmp_path):
    steps = "mkdir -p /work/deep", "branch fork main other"
    image = make_store(baklava, tmp_path / "disk.img", 8 * MIB, *steps)
    servers = """
server.disk = { type = "disk", image = "disk.img" }
server.cache = { type = "cache", on = "disk", size = "1MiB" }
server.store = { type = "store", on = "cache" }
"""

    checksums = torture(baklava, servers, ["/work"])

    baklava("scrub", *MACHINE, image)
    baklava("get", *MACHINE, image, "/work", tmp_path)
    files = (path for path in (tmp_path / "work").rglob("*") if path.is_file())
    found = {f"/{path.relative_to(tmp_path)}": zlib.adler32(path.read_bytes()) for path in files}
    assert found == checksums
