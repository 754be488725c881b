"""What `run` refuses about disks before it boots."""

import fcntl

import pytest

SECOND_DISK_ALONE = """
server.disk = { type = "disk", index = 1 }
server.fat = { type = "fat", on = "disk" }
app.shell = { program = "shell", root = "fat" }
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--disk", "no.img"], "--disk: no.img: No such file"),
        (["--disk", "empty.img"], "--disk: empty.img is empty"),
        (["--disk", "a.img", "--image", "a.img"], "give --image or --disk, not both"),
        (["--disk", "a.img", "--save", "b.img"], "--save: the stack has no ramdisk"),
        (["--disk", "a.img", "--partition", "0"], "numbered from 1"),
        (["--bus", "nvme"], "--bus: the stack has no disk"),
        (["stack.toml"], "[server.disk] image: is missing"),
        (["stack.toml", "--disk", "a.img"], "disks count from 0"),
        (["stack.toml", "--partition", "1"], "the stack has no partition server"),
    ],
)
def test_bad_usage_is_named(baklava, tmp_path, arguments, expected):
    (tmp_path / "empty.img").touch()
    (tmp_path / "a.img").write_bytes(bytes(512))
    baklava.stack(SECOND_DISK_ALONE)
    assert expected in baklava("run", *arguments, status=2).stderr


def test_a_disk_that_another_reads_cannot_be_written(baklava, make_image):
    card = make_image()
    with card.path.open("rb") as reader:
        fcntl.flock(reader, fcntl.LOCK_SH)
        assert "is in use" in baklava("run", "--disk", card, status=2).stderr


def test_read_only_covers_a_ramdisks_volume(baklava):
    run = baklava.shell("mkdir /new", options=["--read-only"], status=1)
    assert "Read-only file system" in run.stderr
