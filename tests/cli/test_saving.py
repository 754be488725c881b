"""--save writes a whole volume or nothing."""

import errno
import os
import struct
import subprocess
from contextlib import closing

import pytest

from baklava.errors import BaklavaError
from baklava.machine.memory import Memory
from baklava.machine.saving import save
from support import ENVIRONMENT, KERNEL, MACHINE, MIB, Baklava, Image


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


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def permissions(path):
    return path.stat().st_mode & 0o7777


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@needs_root
def test_owner_is_kept(tmp_path):
    out = tmp_path / "out.img"
    out.touch()
    os.chown(out, 1234, 5678)
    out.chmod(0o660)
    save(out, lambda descriptor: os.write(descriptor, b"new"))
    assert (out.stat().st_uid, out.stat().st_gid, permissions(out)) == (1234, 5678, 0o660)


@needs_root
def test_owner_that_cannot_be_kept_is_refused_before_boot(tmp_path):
    out = tmp_path / "out.img"
    out.touch()
    os.chown(out, 1234, 5678)
    command = ["setpriv", "--bounding-set=-chown", *Baklava.COMMAND, "run", *MACHINE]
    done = subprocess.run(
        [*command, "--save", out, "-c", "echo booted"], env=ENVIRONMENT, capture_output=True
    )
    assert (done.returncode, done.stdout, out.stat().st_uid) == (2, b"", 1234)
    assert b"owner" in done.stderr


def test_access_control_list_is_kept(tmp_path):
    """Its mask shows as the group's bits, which the group would gain without it."""
    out = tmp_path / "out.img"
    out.touch()
    entries = [(0x01, 6, -1), (0x02, 6, os.getuid()), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    rules = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(out, "system.posix_acl_access", rules)
    except OSError as error:
        pytest.skip(f"no access control lists here: {error.strerror}")
    save(out, lambda descriptor: os.write(descriptor, b"new"))
    assert os.getxattr(out, "system.posix_acl_access") == rules


@pytest.mark.parametrize(
    ("source_mode", "same_group", "expected"),
    [
        (0o444, True, 0o644),
        (0o640, True, 0o640),
        (0o604, True, 0o600),
        pytest.param(0o640, False, 0o600, marks=needs_root),
    ],
)
def test_mode_of_a_copy(tmp_path, usual_umask, source_mode, same_group, expected):
    source, out = tmp_path / "source", tmp_path / "out"
    source.touch()
    source.chmod(source_mode)
    if not same_group:
        os.chown(source, -1, 5678)
    meanwhile = []
    save(out, lambda descriptor: meanwhile.append(os.fstat(descriptor).st_mode), sources=[source])
    assert permissions(out) == expected
    assert meanwhile[0] & 0o777 & ~expected == 0


@pytest.mark.skipif(bool(KERNEL), reason="only the native kernel can trace")
def test_no_copy_of_a_private_image_is_readable(baklava, make_image, tmp_path, usual_umask):
    card = make_image(size=MIB)
    card.path.chmod(0o600)
    (tmp_path / "old.iso").touch(0o644)
    baklava.shell("ls", options=["--image", card, "--save", "out.img", "--trace", "trace"])
    baklava("trace", "trace", "--perfetto", "trace.json")
    baklava("iso", "--image", card, "-o", "old.iso")
    copies = ["out.img", "trace", "trace.json", "old.iso"]
    assert {name: permissions(tmp_path / name) for name in copies} == dict.fromkeys(copies, 0o600)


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
