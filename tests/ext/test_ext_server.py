"""The ext server in the guest, with e2fsprogs as its judge."""

import random
import zlib

from ext.volumes import fsck, mkfs
from restart.torture import SEED, needs_restart, torture
from support import MIB, tool
from volume.in_the_guest import ALL_OF_POSIX, conform, run_model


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
    (tmp_path / "tree/work").mkdir(parents=True)
    image = mkfs(tmp_path / "in.img", 12 * MIB, tree=tmp_path / "tree")
    for name in run_model(baklava, "ext", [image], ALL_OF_POSIX, 1200, root="work"):
        fsck(tmp_path / name)


def test_it_conforms(baklava):
    conform(baklava, "ext")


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
