"""FAT on a file in another FAT, where the two volumes' fragments add up."""

import hashlib
import random
import struct

import pytest

from support import tool

SECTOR = 512
BAD_CLUSTER = b"\xf7\xff"


def scattered_volume(path, kibibytes, run, file):
    """A FAT16 volume that holds `file` in fragments of `run` sectors, between bad clusters."""
    tool("mkfs.fat", "-C", "-F16", "-s1", "-f1", path, str(kibibytes))
    image = bytearray(path.read_bytes())
    reserved, table_sectors = struct.unpack_from("<H6xH", image, 14)
    for cluster in range(2, table_sectors * SECTOR // 2, run + 1):
        at = reserved * SECTOR + cluster * 2
        image[at : at + 2] = BAD_CLUSTER
    path.write_bytes(image)
    tool("mcopy", "-i", path, file, "::")
    return path


# A route has at most 4,096 extents. In the first case only the composed list is longer than that.
@pytest.mark.parametrize(("outer_run", "inner_run"), [(4, 2), (1, 2), (4, 1), (1, 1)])
def test_reads_bypass_however_many_fragments(baklava, outer_run, inner_run):
    data = random.Random(1).randbytes(4000 * 2 * SECTOR)
    file = baklava.folder / "data"
    file.write_bytes(data)
    inner = scattered_volume(baklava.folder / "inner.img", 8100, inner_run, file)
    outer = scattered_volume(baklava.folder / "outer.img", 17000, outer_run, inner)
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{outer}" }}
        server.outer = {{ type = "fat", on = "disk" }}
        server.inner = {{ type = "fat", on = "outer:/inner.img" }}
        app.shell = {{ program = "shell", root = "inner" }}
    """)
    digest, *servers = baklava("run", stack, "-c", "sha256sum data", "-c", "stats").lines
    assert digest.split()[0] == hashlib.sha256(data).hexdigest()
    served = {name: int(count) for name, _, count in map(str.split, servers)}
    assert served["inner"] == served["outer"] == 0


def test_a_mounted_file_is_protected_until_its_server_ends(baklava, make_image):
    inner = make_image({"file": b"inner\n"}, 1 << 20).path.read_bytes()
    outer = make_image({"images/a.img": inner, "images/b.img": inner, "other": b"x"})
    stack = baklava.stack(f"""
        server.disk = {{ type = "ramdisk", image = "{outer}" }}
        server.outer = {{ type = "fat", on = "disk" }}
        server.audit = {{ type = "audit", on = "outer", log = "/log" }}
        server.inner = {{ type = "fat", on = "middle:/rw/a.img", restart = false }}
        server.frozen = {{ type = "fat", on = "middle:/ro/b.img" }}
        server.top.type = "view"
        server.top.mounts = {{ "/" = "outer", "/a" = "inner", "/b" = "frozen" }}
        app.shell = {{ program = "shell", root = "top" }}
        [server.guard]
        type = "access"
        on = "audit"
        rules = [{{ path = "/images/**", allow = ["read", "write"] }}]
        [server.middle]
        type = "view"
        mounts."/rw" = "guard:/images"
        mounts."/ro" = {{ on = "guard:/images", read_only = true }}
    """)
    attacks = ["rm", "truncate -s 0", "truncate -s 2M", "echo >", "echo >>", "mv /other"]
    refusals = {
        f"{attack} /images/{name}": "Device or resource busy"
        for attack in attacks
        for name in ("a.img", "b.img")
    }
    refusals["echo > /b/new"] = "Read-only file system"
    steps = ["cp /a/file /a/copy", "cp /images/b.img /backup", "route /a/copy"]
    after = ["cat /a/copy /b/file", "sync; kill inner", "rm /images/a.img", "ls /images"]
    run = baklava.script(stack, steps=steps, refusals=refusals, after=after)
    assert run.lines[:3] == ["base inner", "read disk", "write disk"]
    assert run.lines[4:] == ["inner", "inner", "b.img"]
