"""--partition all. tests/mount/test_partitions.py has it in a mount."""

import luks_volumes as luks
from partition.disks import cut_out, partitioned
from support import MIB, Image


def test_a_partition_that_does_not_open_costs_only_itself(baklava, make_image, tmp_path):
    card, broken = make_image({"name": b"inside"}, MIB), make_image(size=MIB)
    broken.poke(22, b"\xff\xff")  # Its tables would be larger than the volume.
    (key := tmp_path / "key").write_bytes(b"secret")
    locked = luks.encrypt_luks2(card, tmp_path / "luks.img", key)
    script = "label: gpt\n1MiB,1MiB\n2MiB,1MiB\n3MiB,1MiB\n4MiB,2MiB\n6MiB,2MiB\n"
    contents = {1: card, 2: broken, 3: b"XFSB", 4: locked, 6: locked}
    disk = partitioned(tmp_path / "disk.img", script, contents)
    before, options = disk.read_bytes(), ["--disk", disk, "--partition", "all"]

    run = baklava.shell(
        "ls", "cp p5/name p1/copy", options=[*options, "--key-file", f"p5={key}"], timeout=60
    )

    assert run.text.split() == ["p1", "p5"]
    assert [line for line in run.stderr.splitlines() if line.startswith("baklava:")] == [
        "baklava: partition 3 is left out: it is XFS, which Baklava does not open",
        "baklava: partition 2 is left out: p2.fat did not start",
        "baklava: partition 4 is left out: p4.crypt did not start",
    ]
    assert Image(cut_out(disk, 1, 1)).read("copy") == b"inside"
    assert disk.read_bytes()[2 * MIB :] == before[2 * MIB :]


def test_a_bare_volume_has_no_partitions(baklava, make_image):
    options = ["--image", make_image(size=MIB), "--partition", "all"]
    assert "has no partition table" in baklava.shell("ls", options=options, status=1).stderr
