"""exFAT on a mount, and back and forth with Linux's own driver."""

import os
import random
import shutil

import linux_oracle
from exfat.test_exfat_server import fsck, mkfs
from linux_oracle import Disk
from support import MIB


def essentials(tree):
    return {
        path: (file.kind, file.size, file.sha256, file.modified)
        for path, file in tree.items()
        if path != "."
    }


def test_appends_gaps_and_overwrites(mount, tmp_path):
    card = mkfs(tmp_path / "card.exfat", 32 * MIB)
    expected = bytearray(random.Random(1).randbytes(5 * MIB))
    mounted = mount(card)
    path = mounted.path / "clip"
    with path.open("w+b", buffering=0) as file:
        for start in range(0, len(expected), 1 << 17):
            file.write(expected[start : start + (1 << 17)])
        file.truncate(MIB + 1)
        file.truncate(4 * MIB)  # Its clusters still hold the old bytes.
        expected[MIB + 1 :] = bytes(3 * MIB - 1)
        assert path.read_bytes() == expected
        for start in 3 * MIB, MIB - 2, 4 * MIB:
            os.pwrite(file.fileno(), b"text", start)
            expected[start : start + 4] = b"text"
        file.seek(0)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert file.read() == expected
    mounted.unmount()

    fsck(card)
    assert (mount(card).path / "CLIP").read_bytes() == expected


LINUX_WRITES = """
for d in 0 1; do (
    cd $d
    mkdir -p DCIM/100 'Ünï 名'
    for n in $(seq 60); do seq $((n * 40)) > DCIM/100/"picture number $n.jpeg"; done
    for n in $(seq 20); do seq 900 >> one; seq 700 >> two; done
    rm DCIM/100/*[37].jpeg
    echo text > "Ünï 名/$(printf '%0255d' 7)"
    truncate -s 300000 two
    touch -d '2031-05-06 07:08:09.87' one
) done
"""


@linux_oracle.needed
def test_linux_and_baklava_read_and_change_what_the_other_wrote(baklava, mount, tmp_path):
    theirs, ours = mkfs(tmp_path / "theirs.exfat", 16 * MIB, "-c512"), tmp_path / "ours.exfat"
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", size = "16MiB" }
        server.exfat = { type = "exfat", on = "disk", format = true, label = "Fotos é" }
        app.shell = { program = "shell", root = "exfat" }
    """)
    baklava.shell("sync", options=[stack, "--save", ours])
    disks = [Disk(theirs, "exfat"), Disk(ours, "exfat")]
    written = linux_oracle.boot(disks, LINUX_WRITES)
    changed = []

    for disk, tree in zip(disks, written.trees, strict=True):
        mounted = mount(disk.image)
        top = mounted.path
        assert essentials(linux_oracle.tree_of(top)) == essentials(tree)
        for number, path in enumerate(sorted(top.glob("DCIM/100/*"))):
            with path.open("ab") as file:
                file.write(b"more" * number * 50)
            if number % 3 == 0:
                path.rename(top / "Ünï 名" / f"{'é' * number * 2}{number}")
        shutil.copytree(top / "DCIM", top / "copy 😀")
        (top / "one").replace(top / "two")
        os.truncate(top / "two", 500_000)
        mounted.unmount()
        fsck(disk.image)
        again = mount(disk.image)
        changed.append(essentials(linux_oracle.tree_of(again.path)))
        again.unmount()

    read = linux_oracle.boot(disks, "test -d '0/üNÏ 名'; test -d '1/COPY 😀'")
    for tree, expected in zip(read.trees, changed, strict=True):
        assert essentials(tree) == expected
    assert written.complaints + read.complaints == []


@linux_oracle.needed
def test_a_volume_that_linux_was_writing_to_opens_and_is_left_alone(mount, tmp_path):
    card = mkfs(tmp_path / "card.exfat", 64 * MIB)
    script = "seq 9999 > 0/safe; sync; yes > 0/clip & sleep 1; sync 0/safe; cut_power"
    linux_oracle.boot([Disk(card, "exfat")], script)
    before = card.read_bytes()

    mounted = mount(card)

    assert (mounted.path / "safe").read_text().split() == [str(n) for n in range(1, 10000)]
    mounted.unmount(status=None)
    assert card.read_bytes() == before
