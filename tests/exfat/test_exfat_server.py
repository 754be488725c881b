"""The exfat server in the guest, with exfatprogs as its judge."""

import random
import re
import zlib

from restart.torture import SEED, needs_restart, torture
from support import LONG, MACHINE, MIB, tool

MODES = ("auto", "string", "registers", "fpage", "window", "mapped", "ring")
IGNORES_CASE = 2  # Of the volume_* flags in idl/file_types.idl.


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
    settings = [(mode, bypass) for mode in MODES for bypass in ("true", "false")]
    settings = settings if LONG else settings[:2]
    text, saves = "", []
    for n, (mode, bypass) in enumerate(settings):
        text += f"""
            [server.disk{n}]
            type = "ramdisk"
            size = "10MiB"
            [server.exfat{n}]
            type = "exfat"
            on = "disk{n}"
            format = true
            bypass = {bypass}
            [app.model{n}]
            program = "test-model"
            root = "exfat{n}"
            args = ["{IGNORES_CASE}", "{n}", "1800"]
            transfer = "{mode}"
        """
        saves += ["--save", f"disk{n}=out{n}.img"]

    run = baklava("run", baklava.stack(text), *saves)

    assert sorted(run.lines) == sorted(f"seed {n}: agreed" for n in range(len(settings)))
    for n in range(len(settings)):
        fsck(tmp_path / f"out{n}.img")


def test_it_conforms(baklava):
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", size = "16MiB" }
        server.exfat = { type = "exfat", on = "disk", format = true }
        app.shell = { program = "shell", root = "exfat" }
    """)

    verdicts = baklava("conform", *MACHINE, stack).text

    for case in "every mode writes exactly its bytes", "rename moves and replaces":
        assert re.search(f"^ok +{case}", verdicts, re.MULTILINE)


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
