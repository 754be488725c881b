"""The ext server in the guest, with e2fsprogs as its judge."""

import random
import re
import zlib

from ext.volumes import fsck, mkfs
from restart.torture import SEED, needs_restart, torture
from support import LONG, MACHINE, MIB, tool

MODES = ("auto", "string", "registers", "fpage", "window", "mapped", "ring")
ALL_OF_POSIX = 2040  # Of the volume_* flags in idl/file_types.idl.


def test_a_volume_is_recognised_in_its_partition_and_routed(baklava, tmp_path):
    volume, card = mkfs(tmp_path / "volume"), tmp_path / "card.img"
    card.write_bytes(bytes(MIB) + volume.read_bytes())
    tool("sfdisk", card, input=b"label: dos\n1MiB,,83\n")
    commands = "mkdir /etc", "echo text > /etc/motd", "cat /etc/motd", "route /etc/motd"

    run = baklava.shell(*commands, options=["--disk", card])

    assert run.lines[0] == "text"
    assert {"read cache", "write cache"} <= set(run.lines)
    assert run.stderr == ""
    volume.write_bytes(card.read_bytes()[MIB:])
    fsck(volume)
    assert tool("debugfs", "-R", "cat /etc/motd", volume) == b"text\n"


def test_a_reserve_that_spans_many_groups(baklava, tmp_path):
    """The block for its extents is then the first that a group gives out."""
    volume, data = tmp_path / "volume", random.Random(0).randbytes(9 * MIB)
    tool("mkfs.ext4", "-q", "-b", "1024", "-g", "512", "-O", "^resize_inode", volume, "16M")
    (tmp_path / "large").write_bytes(data)

    baklava("put", "--accel", "tcg", volume, "large", "/")

    fsck(volume)
    assert tool("debugfs", "-R", "cat /large", volume) == data


def test_random_operations_with_and_without_bypass(baklava, tmp_path):
    settings = [(mode, bypass) for mode in MODES for bypass in ("true", "false")]
    settings = settings if LONG else settings[:2]
    text, saves = "", []
    for n, (mode, bypass) in enumerate(settings):
        (tmp_path / "tree/work").mkdir(parents=True, exist_ok=True)
        mkfs(tmp_path / f"in{n}.img", 12 * MIB, tree=tmp_path / "tree")
        text += f"""
            server.disk{n} = {{ type = "ramdisk", image = "in{n}.img" }}
            server.ext{n} = {{ type = "ext", on = "disk{n}", bypass = {bypass} }}
            app.model{n}.program = "test-model"
            app.model{n}.root = "ext{n}:/work"
            app.model{n}.args = ["{ALL_OF_POSIX}", "{n}", "1200"]
            app.model{n}.transfer = "{mode}"
        """
        saves += ["--save", f"disk{n}=out{n}.img"]

    run = baklava("run", baklava.stack(text), *saves)

    assert sorted(run.lines) == sorted(f"seed {n}: agreed" for n in range(len(settings)))
    for n in range(len(settings)):
        fsck(tmp_path / f"out{n}.img")


def test_it_conforms(baklava):
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", size = "16MiB" }
        server.ext = { type = "ext", on = "disk", format = true }
        app.shell = { program = "shell", root = "ext" }
    """)

    verdicts = baklava("conform", *MACHINE, stack).text

    for case in "every mode writes exactly its bytes", "rename moves and replaces":
        assert re.search(f"^ok +{case}", verdicts, re.MULTILINE)


@needs_restart
def test_kills(baklava, tmp_path):
    image = tmp_path / "disk.img"
    image.write_bytes(random.Random(SEED).randbytes(6 * MIB))  # Stale bytes in a file would show.
    (tmp_path / "tree/work/deep").mkdir(parents=True)
    mkfs(image, 6 * MIB, tree=tmp_path / "tree")
    servers = """
server.disk = { type = "disk", image = "disk.img" }
server.cache = { type = "cache", on = "disk", size = "1MiB" }
server.ext = { type = "ext", on = "cache" }
"""

    checksums = torture(baklava, servers, ["/work"])

    fsck(image)
    tool("debugfs", "-R", "rdump /work .", image, cwd=tmp_path)
    files = (path for path in (tmp_path / "work").rglob("*") if path.is_file())
    found = {f"/{path.relative_to(tmp_path)}": zlib.adler32(path.read_bytes()) for path in files}
    assert found == checksums
