"""--save writes a whole volume or nothing."""

import errno
import os
from contextlib import closing

import pytest

from baklava.errors import BaklavaError
from baklava.machine.memory import Memory
from baklava.machine.saving import save
from support import MIB, Image


def test_ramdisks_keep_their_bytes_and_holes(tmp_path):
    sparse, odd, out = tmp_path / "sparse", tmp_path / "odd", tmp_path / "out"
    with sparse.open("wb") as file:
        file.seek(3 * MIB + 5)
        file.write(b"middle")
        file.truncate(8 * MIB)
    odd.write_bytes(b"x" * 4097)
    with closing(Memory(4 * MIB, {"sparse": 8 * MIB, "odd": 4097})) as memory:
        for image in (sparse, odd):
            memory.fill(image.name, image)
        for image in (sparse, odd):
            save(out, lambda descriptor, name=image.name: memory.dump(name, descriptor))
            assert out.read_bytes() == image.read_bytes()
            assert out.stat().st_blocks * 512 < 3 * MIB


def test_full_host_disk_leaves_the_old_file(tmp_path):
    out = tmp_path / "out.img"
    out.write_bytes(b"precious")

    def write(descriptor):
        os.write(descriptor, b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(BaklavaError, match="No space left on device"):
        save(out, write)
    assert out.read_bytes() == b"precious"
    assert list(tmp_path.iterdir()) == [out]


def test_links_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real.img", tmp_path / "link.img"
    real.touch(mode=0o600)
    link.symlink_to(real)
    save(link, lambda descriptor: os.write(descriptor, b"new"))
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(
    ("destination", "cause"),
    [("absent/out.img", "No such file"), (".", "Is a directory"), ("pipe", "Not a plain file")],
)
def test_bad_destination_is_refused_before_boot(baklava, tmp_path, destination, cause):
    os.mkfifo(tmp_path / "pipe")
    run = baklava.shell("echo booted", options=["--save", destination], status=2)
    assert run.stdout == b""
    assert f"--save: {destination}: {cause}" in run.stderr


def test_volume_that_will_not_mount_is_not_saved(baklava, tmp_path):
    (tmp_path / "zeros.img").write_bytes(bytes(MIB))
    (tmp_path / "out.img").write_bytes(b"precious")
    run = baklava.shell("ls", options=["--image", "zeros.img", "--save", "out.img"], status=1)
    assert "out.img was not written" in run.stderr
    assert (tmp_path / "out.img").read_bytes() == b"precious"


def test_timed_out_run_is_not_saved(baklava, tmp_path):
    (tmp_path / "out.img").write_bytes(b"precious")
    run = baklava.shell("ls", options=["--save", "out.img", "--timeout", "0.001"], status=3)
    assert "timed out" in run.stderr
    assert (tmp_path / "out.img").read_bytes() == b"precious"


def test_failed_command_still_shuts_down_cleanly(baklava, make_image, tmp_path):
    card = make_image()
    original = card.path.read_bytes()
    out = Image(tmp_path / "sortie d'été, 1.img")
    commands = ["echo kept > /a", "cat /absent", "echo skipped > /b"]
    baklava.shell(*commands, options=["--image", card, "--save", out], status=1)
    out.fsck()
    assert out.tree() == {"a": b"kept\n"}
    assert card.path.read_bytes() == original
