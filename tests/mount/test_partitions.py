"""Several partitions in one mount."""

import os
import signal
import stat
from contextlib import suppress

import pytest

from partition.disks import cut_out, partitioned
from support import MIB, Image, tool


def test_a_sync_in_one_partition_is_not_taken_for_the_others(mount, make_image, tmp_path):
    card = make_image(size=MIB)
    script = "label: dos\n1MiB,1MiB,c\n2MiB,1MiB,c\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: card, 2: card})
    mounted = mount(disk, "--partition", "all")

    files = [os.open(mounted.path / f"p{n}/new", os.O_WRONLY | os.O_CREAT) for n in (1, 2)]
    for file in files:
        os.write(file, b"kept")
    os.fsync(files[0])
    mounted.qemu.send(signal.SIGKILL)
    assert mounted.qemu.ends()
    with pytest.raises(OSError):  # The proxy knows it by now.
        (mounted.path / "p1/other").mkdir()

    promised = {1}
    for number, file in enumerate(files, 1):
        with suppress(OSError):
            os.close(file)
            promised.add(number)
    for number in promised:
        assert Image(cut_out(disk, number, 1)).tree() == {"new": b"kept"}


def test_both_partitions_of_a_pi_keep_their_own_abilities(mount, make_image, tmp_path):
    boot, system = make_image({"config.txt": b"old"}, MIB), tmp_path / "system.img"
    tool("mkfs.ext4", "-q", system, "4M")
    script = "label: dos\n1MiB,1MiB,c\n2MiB,4MiB,83\n"
    disk = partitioned(tmp_path / "pi.img", script, {1: boot, 2: system})
    mounted = mount(disk, "--partition", "all")
    p1, p2 = sorted(mounted.path.iterdir())

    (p2 / "name").write_text("small")
    (p2 / "NAME").write_text("capital")
    (p2 / "name").chmod(0o604)
    (p2 / "link").symlink_to("../p1/CONFIG.TXT")
    (p2 / "link").write_text("new")
    with pytest.raises(PermissionError):
        (p1 / "link").symlink_to("config.txt")
    assert not (p1 / "ssh").exists()
    (p1 / "SSH").touch()
    (p1 / "ssh").unlink()
    assert not (p1 / "SSH").exists()
    assert stat.S_IMODE((p2 / "name").stat().st_mode) == 0o604
    mounted.unmount()

    boot, system = Image(cut_out(disk, 1, 1)), cut_out(disk, 2, 4)
    boot.fsck()
    assert boot.tree() == {"config.txt": b"new"}
    tool("e2fsck", "-fn", system)
    assert tool("debugfs", "-R", "cat name", system) == b"small"
