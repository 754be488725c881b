"""qcow2 among other servers, in `baklava run`."""

import os
import random
import re

import pytest

from baklava.stack import load_stack
from conform.test_conform import READS, WRITES, conform
from qcow2.images import packed, partitioned, unpacked
from restart.test_restart import check, volume
from restart.torture import needs_restart, torture
from support import MIB, Image, tool

DATA = random.Random(1).randbytes(700_000)
SHELL = 'app.shell = { program = "shell", root = "volume" }\n'
IN_A_DISK = """
server.disk = {{ type = "disk", image = "{}" }}
server.qcow2 = {{ type = "qcow2", on = "disk" }}
server.volume = {{ type = "fat", on = "qcow2" }}
"""


def routed_bytes(lines, file) -> bytes:
    """What the extents that `route` has printed stand for."""
    found = file.read_bytes()
    extents = [map(int, line.split()[2:]) for line in lines if line.startswith("extent ")]
    return b"".join(found[at : at + length] for at, length in extents)


def copy_and_route(baklava, servers, disk, *options):
    """An old file and a new one are both read straight from the disk."""
    stack = baklava.stack(servers + SHELL)
    run = baklava.shell("cp /old /new", "route /old", "route /new", options=[stack, *options])
    assert (run.lines.count("read disk"), run.stderr) == (2, "")
    assert routed_bytes(run.lines, disk) == DATA * 2


def check_copy(card):
    card.fsck()
    assert card.tree() == {"old": DATA, "new": DATA}


def test_a_partition_in_an_image_on_a_disk_that_grows(baklava, make_image):
    image = packed(partitioned(make_image({"/old": DATA}, size=4 * MIB)))
    servers = f"""
server.disk = {{ type = "disk", image = "{image.name}" }}
server.qcow2 = {{ type = "qcow2", on = "disk" }}
server.partition = {{ type = "partition", on = "qcow2" }}
server.volume = {{ type = "fat", on = "partition" }}
"""
    copy_and_route(baklava, servers, image)
    check_copy(unpacked(image, start=MIB))


def test_an_image_in_a_partition_uses_the_room_there(baklava, make_image):
    image = packed(make_image({"/old": DATA}, size=4 * MIB))
    disk = partitioned(image, room=MIB)
    servers = f"""
server.disk = {{ type = "disk", image = "{disk.name}" }}
server.partition = {{ type = "partition", on = "disk", number = 1 }}
server.qcow2 = {{ type = "qcow2", on = "partition" }}
server.volume = {{ type = "fat", on = "qcow2" }}
"""
    copy_and_route(baklava, servers, disk)
    run = baklava.shell("cp /old /more || rm /more", options=["stack.toml"])
    assert "No space left" in run.stderr
    image.write_bytes(disk.read_bytes()[MIB:])
    tool("qemu-img", "check", image)
    tool("qemu-img", "convert", image, disk)
    check_copy(Image(disk))


def test_ext4_in_a_partition_in_an_image_in_a_partition(baklava, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/old").write_bytes(DATA)
    tool("mkfs.ext4", "-q", "-d", "files", "volume.img", "8M", cwd=tmp_path)
    disk = partitioned(packed(partitioned(tmp_path / "volume.img")), room=2 * MIB)
    servers = f"""
server.disk = {{ type = "disk", image = "{disk.name}" }}
server.outer = {{ type = "partition", on = "disk", number = 1 }}
server.qcow2 = {{ type = "qcow2", on = "outer" }}
server.inner = {{ type = "partition", on = "qcow2" }}
server.volume = {{ type = "ext", on = "inner" }}
"""
    copy_and_route(baklava, servers, disk)
    (image := tmp_path / "after.qcow2").write_bytes(disk.read_bytes()[MIB:])
    tool("qemu-img", "check", image)
    tool("qemu-img", "convert", image, disk)
    tool("e2fsck", "-fn", f"{disk}?offset={MIB}")


def test_an_image_that_is_a_file_of_a_volume(baklava, make_image):
    image = packed(make_image({"/old": DATA}, size=4 * MIB), "-o", "cluster_size=4k")
    outer = make_image({"/vm.qcow2": image.read_bytes()}, size=4 * MIB)
    servers = f"""
server.disk = {{ type = "ramdisk", image = "{outer.path.name}" }}
server.outer = {{ type = "fat", on = "disk" }}
server.qcow2 = {{ type = "qcow2", on = "outer:/vm.qcow2" }}
server.volume = {{ type = "fat", on = "qcow2" }}
"""
    saved = Image(baklava.folder / "saved.img")
    copy_and_route(baklava, servers, saved.path, "--save", saved)
    saved.fsck()
    image.write_bytes(saved.read("/vm.qcow2"))
    check_copy(unpacked(image))


def test_a_new_overlay_in_a_ramdisk_on_a_chain(baklava, make_image, tmp_path):
    """The lowest image is raw, and ends behind the file."""
    base = make_image({"/old": DATA}, size=4 * MIB).path
    base.write_bytes(before := base.read_bytes().rstrip(b"\0"))
    middle = tmp_path / "middle.qcow2"
    tool("qemu-img", "create", "-f", "qcow2", "-b", base.name, "-F", "raw", middle, "4M")
    stack = baklava.stack(f"""
server.base = {{ type = "ramdisk", image = "{base.name}" }}
server.file = {{ type = "ramdisk", image = "{middle.name}" }}
server.middle = {{ type = "qcow2", on = ["file", "base"], read_only = true }}
server.disk = {{ type = "ramdisk", size = "64KiB", room = "4MiB" }}
server.volume = {{ type = "fat", on = "top" }}
{SHELL}
[server.top]
type = "qcow2"
on = ["disk", "middle"]
format = true
backing_name = "{middle.name}"
backing_format = "qcow2"
""")
    top = tmp_path / "top.qcow2"
    options = stack, "--save", f"disk={top}"
    text = baklava.shell("route /old", "cp /old /new", "route /new", options=options).text
    _, old, new = text.split("base volume")
    at, length = map(int, re.search(r"read base\n.*\nextent 0 (.*)", old)[1].split())
    assert before[at : at + length] == DATA
    assert routed_bytes(new.splitlines(), top) == DATA
    check_copy(unpacked(top))
    assert base.read_bytes() == before


@pytest.mark.parametrize(
    "options, words",
    [
        ("backing_file=secret,backing_fmt=raw", "backing file 'secret'; allow that with --backing"),
        ("data_file=secret", "external data file"),
    ],
)
def test_an_image_reaches_no_file_by_itself(baklava, make_image, tmp_path, options, words):
    make_image(size=MIB).path.rename(tmp_path / "secret")
    tool("qemu-img", "create", "-f", "qcow2", "-o", options, "vm.qcow2", "1M", cwd=tmp_path)
    stack = baklava.stack(IN_A_DISK.format("vm.qcow2") + SHELL)
    assert words in baklava.shell("ls", options=[stack], status=1).stderr


def test_a_compressed_image_and_the_disk_that_grows_below_it_conform(baklava, make_image):
    image = packed(make_image({"/old": DATA * 5}, size=16 * MIB), "-c")
    before = image.read_bytes()
    stack = baklava.stack(IN_A_DISK.format(image.name) + SHELL)
    report = conform(baklava, stack, "--all")
    assert [cases[READS] + cases[WRITES] for cases in report.values()] == ["okok"] * 3
    assert image.read_bytes() == before


def test_a_disk_of_a_pc_is_not_taken_for_its_image(baklava, make_image):
    stack = load_stack(baklava.stack(IN_A_DISK.format(packed(make_image()).name) + SHELL))
    assert stack.with_growth().disks["disk"].grows
    assert not stack.with_growth(has_host=False).disks["disk"].grows


@pytest.mark.long
def test_a_large_image_is_counted_in_passes_at_its_first_change(baklava, make_image):
    image = packed(make_image({"/old": b"old"}))
    tool("qemu-img", "resize", "--preallocation=metadata", image, "300G")
    stack = baklava.stack(IN_A_DISK.format(image.name) + SHELL)
    baklava.shell("cp /old /new", options=[stack])
    tool("qemu-img", "check", image)

    with image.open("r+b") as file:

        def table(index):
            file.seek(40)
            file.seek(int.from_bytes(file.read(8)) + 8 * index)
            return int.from_bytes(file.read(8)[1:])

        first, last = table(0), table(599)
        os.pwrite(file.fileno(), os.pread(file.fileno(), 8, last), first + 8000)
    changed = image.stat().st_mtime_ns
    run = baklava.shell("cat /new", "rm /new", options=[stack], status=1)
    assert (run.text, image.stat().st_mtime_ns) == ("old", changed)
    assert "a cluster is shared, and is not marked so" in run.stderr


@needs_restart
def test_servers_are_killed_above_and_below_an_image_with_a_snapshot(baklava, tmp_path):
    """Small clusters, so that most writes are the first to theirs."""
    raw = volume(tmp_path / "disk.img")
    image = packed(raw, "-o", "cluster_size=1k")
    tool("qemu-img", "snapshot", "-c", "before", image)
    checksums = torture(baklava, IN_A_DISK.format(image.name), ["/work"])
    tool("qemu-img", "check", image)
    tool("qemu-img", "convert", image, after := tmp_path / "after.img")
    check(Image(after), "/work", checksums)
    tool("qemu-img", "convert", "-l", "snapshot.name=before", image, after)
    assert after.read_bytes() == raw.path.read_bytes()
