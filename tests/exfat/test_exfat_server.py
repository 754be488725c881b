"""The exfat server in the guest, with exfatprogs as its judge."""

import random
import zlib

from restart.torture import SEED, needs_restart, torture
from support import MACHINE, MIB, tool
from volume.in_the_guest import IGNORES_CASE, conform, run_model


def mkfs(path, size=4 * MIB, *options):
    with path.open("ab") as file:
        file.truncate(size)
    tool("mkfs.exfat", *options, path)
    return path


def fsck(path):
    lines = tool("fsck.exfat", "-n", path).decode().splitlines()
    assert len(lines) == 2 and ": clean." in lines[1], lines


def test_a_card_is_recognised_in_its_partition_and_routed(baklava, tmp_path):
    volume, card = mkfs(tmp_path / "volume"), tmp_path / "card.img"
    card.write_bytes(bytes(MIB) + volume.read_bytes())
    tool("sfdisk", card, input=b"label: dos\n1MiB,,7\n")
    commands = "mkdir /Fotos", "echo text > /fotos/Ärger", "cat /FOTOS/äRGER", "route /Fotos/Ärger"

    run = baklava.shell(*commands, options=["--disk", card])

    assert run.lines[0] == "text"
    assert {"read cache", "write cache"} <= set(run.lines)
    assert run.stderr == ""
    volume.write_bytes(card.read_bytes()[MIB:])
    fsck(volume)


def test_random_operations_with_and_without_bypass(baklava, tmp_path):
    image = mkfs(tmp_path / "in.img", 10 * MIB)
    for name in run_model(baklava, "exfat", [image], IGNORES_CASE, 1800):
        fsck(tmp_path / name)


def test_it_conforms(baklava):
    conform(baklava, "exfat")


@needs_restart
def test_kills(baklava, tmp_path):
    image = tmp_path / "disk.img"
    image.write_bytes(random.Random(SEED).randbytes(4 * MIB))  # Stale bytes in a file would show.
    baklava.shell("mkdir -p /work/deep", options=["--disk", mkfs(image, 4 * MIB, "-c", "1K")])
    servers = """
server.disk = { type = "disk", image = "disk.img" }
server.cache = { type = "cache", on = "disk", size = "1MiB" }
server.exfat = { type = "exfat", on = "cache" }
"""

    checksums = torture(baklava, servers, ["/work"])

    fsck(image)
    baklava("get", *MACHINE, image, "/work", tmp_path)
    files = (path for path in (tmp_path / "work").rglob("*") if path.is_file())
    found = {f"/{path.relative_to(tmp_path)}": zlib.adler32(path.read_bytes()) for path in files}
    assert found == checksums
