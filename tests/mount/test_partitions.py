"""Several partitions in one mount."""

import os
import signal
from contextlib import suppress

import pytest

from partition.disks import cut_out, partitioned
from support import MIB, Image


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
