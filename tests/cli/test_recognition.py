"""The default stack is built from what the guest finds in an image."""

import io
import tarfile

import pytest

import luks_volumes as luks
from baklava.stack import default_stack
from baklava.stack.inquiry import Inquiry
from support import KERNEL, MIB, tool


@pytest.fixture
def archive(tmp_path):
    path = tmp_path / "files.tar"
    with tarfile.open(path, "w") as output:
        member = tarfile.TarInfo("name")
        member.size = 6
        output.addfile(member, io.BytesIO(b"inside"))
    with path.open("r+b") as file:
        file.truncate(MIB)
    return path


def boots(run):
    return run.stderr.count("root: disk started")


def test_only_a_wrong_guess_takes_a_second_boot(baklava, make_image, archive):
    card = make_image({"name": b"inside"}, MIB).path
    for source, name, count in (
        (card, "a.img", 1),
        (archive, "b.TAR", 1),
        (archive, "c.img", 2),
        (card, "d.tar", 2),
    ):
        (baklava.folder / name).write_bytes(source.read_bytes())
        run = baklava("run", "-v", "--image", name, "--codepage", "850", input=b"cat name\n")
        assert (run.text, boots(run)) == ("inside", count)


def test_another_writable_format_takes_no_second_boot_or_derivation(baklava, tmp_path):
    (key := tmp_path / "key").write_bytes(b"secret")
    (card := tmp_path / "card.img").write_bytes(bytes(4 * MIB))
    tool("mkfs.exfat", card)
    locked = luks.encrypt_luks2(card, tmp_path / "luks.img", key)
    run = baklava.shell("mkdir new", options=["-v", "--image", locked, "--key-file", key])
    assert boots(run) == 1
    assert "root: exfat started" in run.stderr


def test_salvage_is_read_only_and_for_formats_that_have_it(baklava, make_image, archive):
    card = make_image({"name": b"inside"}, MIB)
    options = ["--salvage", "--disk", card]
    run = baklava.shell("cat name", "rm name", options=options, status=1)
    assert (run.text, "Read-only" in run.stderr) == ("inside", True)
    run = baklava.shell("ls", options=["--salvage", "--image", archive], status=2)
    assert "is tar, which has no such mode" in run.stderr


def test_a_volume_in_a_container_in_a_partition(baklava, tmp_path, archive):
    (key := tmp_path / "key").write_bytes(b"secret")
    volume = luks.encrypt_luks2(archive, tmp_path / "luks.img", key)
    disk = tmp_path / "disk.img"
    disk.write_bytes(bytes(2 * MIB) + volume.read_bytes() + bytes(MIB))
    script = b'label: gpt\n1MiB,1MiB\nstart=2MiB,size=2MiB,name="a\\\\b"\n'
    tool("sfdisk", "--wipe-partitions", "never", "--no-tell-kernel", disk, input=script)

    run = baklava("run", "--disk", disk, input=b"secret\ncat name\n")

    assert run.text == "inside"
    assert run.stderr.count("using partition 2: 2 MiB, LUKS") == 1


def test_a_partition_of_a_disk_in_a_container(baklava, tmp_path, archive):
    (key := tmp_path / "key").write_bytes(b"secret")
    disk = tmp_path / "disk.img"
    disk.write_bytes(bytes(MIB) + 2 * archive.read_bytes())
    script = b"label: dos\n1MiB,1MiB\n2MiB,1MiB\n"
    tool("sfdisk", "--wipe-partitions", "never", "--no-tell-kernel", disk, input=script)
    volume = luks.encrypt_luks2(disk, tmp_path / "luks.img", key)

    options = ["--image", volume, "--key-file", key, "--partition", "2"]
    assert baklava.shell("cat name", options=options).text == "inside"


def test_an_app_cannot_have_its_run_repeated():
    """Any task can write to the log, but no app runs before the verdict."""
    inquiry = Inquiry(default_stack())
    inquiry.hear(b"partition: report go\npartition: report stop\n")
    assert inquiry.next_stack() is None


@pytest.mark.skipif(bool(KERNEL), reason="GRUB boots only the native kernel")
def test_a_bootable_image_gets_the_stack_that_the_guest_found(baklava, archive):
    baklava("iso", "--image", archive.rename(archive.with_suffix(".img")), "-o", "boot.iso")
    manifest = (baklava.folder / "boot.iso").read_bytes()
    assert b"\0name=tar\0" in manifest
    assert b"\0argument=expect=" not in manifest
