"""`info` lists every volume, and changes nothing."""

import json

import luks_volumes as luks
from partition.disks import partitioned
from support import MIB


def listed(run, *keys):
    return [tuple(each[key] for key in keys) for each in json.loads(run.stdout)]


def test_each_partition_is_listed_without_a_passphrase(baklava, make_image, tmp_path):
    card = make_image(size=MIB, mkfs=["-n", "NEW"])
    card.poke(43, b"OLD")  # Windows changes only the label in the root directory.
    (key := tmp_path / "key").write_bytes(b"secret")
    locked = luks.encrypt_luks2(card, tmp_path / "luks.img", key)
    xfs = b"XFSB".ljust(108, b"\0") + "é\x1b[2J\u202e".encode()
    script = "label: gpt\n1MiB,1MiB\n2MiB,2MiB\n4MiB,1MiB\n5MiB,1MiB\n"
    disk = partitioned(tmp_path / "disk.img", script, {1: card, 2: locked, 4: xfs})
    before = disk.read_bytes()

    run = baklava("info", "--accel", "tcg", disk, "--json")

    assert listed(run, "partition", "format", "label", "offset", "size") == [
        (1, "fat12", "NEW", MIB, MIB),
        (2, "luks", "", 2 * MIB, 2 * MIB),
        (3, "xfs", "é?[2J\u202e", 4 * MIB, MIB),
        (4, "unknown", "", 5 * MIB, MIB),
    ]
    assert run.stderr == ""
    assert baklava("info", "--accel", "tcg", disk, "--key-file", key).lines[:5] == [
        "Partition  Format   Size   Offset   Label",
        "1          fat12    1 MiB  1048576  NEW",
        "2          luks     2 MiB  2097152",
        "  -        fat12    1 MiB  0        NEW",
        "3          xfs      1 MiB  4194304  é?[2J\\u202e",
    ]
    assert disk.read_bytes() == before
