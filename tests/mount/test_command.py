"""`baklava mount` and `unmount`: their options and refusals, and every way that a mount ends."""

import contextlib
import errno
import mmap
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from baklava.appliance import mounts, start, stop
from baklava.errors import BaklavaError
from luks_volumes import decrypt_luks2, encrypt_luks2
from mount.mock.wire import Gateway
from support import ENVIRONMENT, MIB, ROOT, Baklava, tool

FILES = {"/docs/a.txt": b"alpha", "/secret plans/b.txt": b"beta"}
DATA = bytes(range(256)) * 100
PASSPHRASE = "open sésame".encode()

DISK = '[server.disk]\ntype = "disk"\n'
FAT = '[server.fat]\ntype = "fat"\non = "disk"\n'


@pytest.fixture
def card(make_image):
    return make_image(FILES, size=2 * MIB)


@contextlib.contextmanager
def fails_with(number):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno == number


@contextlib.contextmanager
def held_open(path):
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
    try:
        yield descriptor
    finally:
        with contextlib.suppress(OSError):  # The mount may be gone.
            os.close(descriptor)


@contextlib.contextmanager
def changed_in_a_mapping(path):
    """DATA is only in the kernel's pages."""
    with held_open(path) as descriptor:
        os.ftruncate(descriptor, len(DATA))
        mapping = mmap.mmap(descriptor, 0)
        mapping[:] = DATA
        try:
            yield
        finally:
            mapping.close()


def assert_ended_cleanly(mounted, card):
    assert mounted.proxy.ends()
    assert mounted.qemu.ends(0)
    assert not mounted.is_mounted
    card.fsck()
    assert card.read("/new") == DATA


def test_unmount_returns_when_the_volume_is_clean(baklava, mount_point, card, tmp_path):
    """With relative paths, a link, and all that could end a path in an option or a table."""
    card.path = card.path.rename(tmp_path / "my cärd,ro=1\n\\040.img")
    mounted = mount_point("-mön t,ro\n\\040=x")
    (tmp_path / "link").symlink_to(mounted.path.name)
    run = baklava("mount", "--accel", "tcg", card.path.name, "link/")
    assert (run.stdout, run.stderr) == (b"", "")
    mounted.find_processes()
    assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"
    assert "/my cärd,ro=1".encode() in tool("df", "--output=source", mounted)
    (mounted.path / "new").write_bytes(DATA)

    assert baklava("unmount", "link").stderr == ""

    card.path = card.path.rename(tmp_path / "a name that fsck prints on one line")
    card.fsck()
    assert_ended_cleanly(mounted, card)


def test_another_mount_can_follow_fusermount_at_once(mount, card):
    first = mount(card, at="here")
    (first.path / "new").write_bytes(DATA)
    tool("fusermount3", "-u", first)

    second = mount(card, "--read-only", at="here")

    assert (second.path / "new").read_bytes() == DATA
    second.unmount()
    assert_ended_cleanly(first, card)


def test_sigterm_flushes_even_a_mapped_file(mount, card):
    """At a logout or a shutdown, QEMU gets the signals too."""
    mounted = mount(card)
    with changed_in_a_mapping(mounted.path / "new"):
        mounted.qemu.send(signal.SIGTERM)
        mounted.qemu.send(signal.SIGHUP)
        mounted.proxy.send(signal.SIGTERM)
        assert_ended_cleanly(mounted, card)


def test_foreground_stays_until_ctrl_c(mount_point, card):
    mounted = mount_point()
    command = [*Baklava.COMMAND, "mount", "--accel", "tcg", "--foreground", "-v", card, mounted]
    with (card.path.parent / "log").open("w+") as log:
        process = subprocess.Popen(command, env=ENVIRONMENT, stderr=log, process_group=0)
        deadline = time.monotonic() + 60
        while not mounted.is_mounted:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        mounted.find_processes()
        assert mounted.proxy.pid == process.pid
        (mounted.path / "new").write_bytes(DATA)

        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.

        assert process.wait(60) == 0
        assert "fat started" in Path(log.name).read_text()
    assert_ended_cleanly(mounted, card)


def test_a_busy_mount_needs_force(mount, card):
    mounted = mount(card)
    with changed_in_a_mapping(mounted.path / "new"):
        assert "is busy" in mounted.unmount(status=1).stderr
        mounted.unmount("--force")
        assert_ended_cleanly(mounted, card)


def test_unmount_after_a_directory_above_was_renamed(mount, card, tmp_path):
    (tmp_path / "before").mkdir()
    mounted = mount(card, at="before/here")
    (mounted.path / "new").write_bytes(DATA)
    mounted.path = mounted.path.parent.rename(tmp_path / "after") / "here"
    assert mounted.unmount().stderr == ""
    assert_ended_cleanly(mounted, card)


def test_unmount_says_why_it_waits_for_a_suspended_proxy(mount, card):
    mounted = mount(card)
    mounted.proxy.send(signal.SIGSTOP)
    command = [*Baklava.COMMAND, "unmount", mounted]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE) as process:
        has_spoken = select.select([process.stderr], [], [], 20)[0]
        mounted.proxy.send(signal.SIGCONT)
        assert has_spoken and b"Ctrl-Z" in process.stderr.read()
    assert process.returncode == 0
    assert not mounted.is_mounted


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_failed_vm_gives_errors_and_unmounts_though_busy(mount, card, number):
    mounted = mount(card, "--timeout", "2")
    with held_open(mounted.path / "new") as file:
        os.write(file, DATA)
        os.fsync(file)
        mounted.qemu.send(number)
        with fails_with(errno.EIO):
            (mounted.path / "late").mkdir()
        assert "its VM had failed" in mounted.unmount().stderr
    assert mounted.qemu.ends(0)
    assert card.read("/new") == DATA


def test_unmount_finds_out_by_itself_that_the_vm_hangs(mount, card):
    mounted = mount(card, "--timeout", "2")
    with held_open(mounted.path / "new"):
        mounted.qemu.send(signal.SIGSTOP)
        assert "its VM had failed" in mounted.unmount(status=3).stderr
    assert mounted.qemu.ends(0)


def test_a_killed_proxy_takes_its_vm_along_and_unmounts(mount, card):
    mounted = mount(card)
    with held_open(mounted.path / "new"):
        mounted.proxy.send(signal.SIGKILL)
        assert mounted.qemu.ends()
        assert "already a mount point" in mount(card, at=mounted.path.name, status=2).run.stderr
        assert "its proxy had failed" in mounted.unmount(status=3).stderr


def test_a_second_user_of_a_written_image_is_refused(baklava, mount, card):
    mounted = mount(card)
    assert "is in use" in mount(card, status=2).run.stderr
    assert "is in use" in baklava("run", "--disk", card, "--read-only", status=2).stderr
    assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"


def test_readers_share_an_image_and_change_no_byte(mount, card):
    before = card.path.read_bytes()
    for mounted in [mount(card, "--read-only"), mount(card, "--read-only")]:
        assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"
        for name in "new", "docs/a.txt":
            with fails_with(errno.EROFS):
                (mounted.path / name).write_bytes(DATA)
        mounted.unmount()
    assert card.path.read_bytes() == before


def test_qemu_is_confined(mount_point, card, tmp_path):
    mounted = mount_point()
    with (tmp_path / "the shell's own").open("w") as inherited:
        command = [*Baklava.COMMAND, "mount", "--accel", "tcg", card, mounted]
        tool(*command, pass_fds=[inherited.fileno()])
    mounted.find_processes()
    qemu = Path(f"/proc/{mounted.qemu.pid}")
    assert "NoNewPrivs:\t1\nSeccomp:\t2\n" in (qemu / "status").read_text()
    held = [str(link.readlink()) for link in (qemu / "fd").iterdir()]
    assert [name for name in held if name.startswith("/") and "/memfd:" not in name] == [
        "/dev/null"
    ]
    assert sum(name.startswith("socket:") for name in held) == 2  # The doorbells.


def test_luks(mount, card, tmp_path):
    key = tmp_path / "key"
    key.write_bytes(PASSPHRASE)
    volume = encrypt_luks2(card, tmp_path / "luks.img", key)
    assert "wrong passphrase" in mount(volume, input=b"guess\n", status=1).run.stderr

    mounted = mount(volume, "--key-file", key)
    assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"
    (mounted.path / "new").write_bytes(DATA)
    for process in mounted.proxy, mounted.qemu:
        for name in "cmdline", "environ":
            assert PASSPHRASE not in Path(f"/proc/{process.pid}/{name}").read_bytes()
    mounted.unmount()

    assert DATA[:256] not in volume.read_bytes()
    assert_ended_cleanly(mounted, decrypt_luks2(volume, key))


def test_the_memory_of_a_key_derivation_goes_back_to_the_host(mount, card, tmp_path):
    key = tmp_path / "key"
    key.write_bytes(PASSPHRASE)
    costs = ("--pbkdf", "argon2id", "--pbkdf-memory", "40960", "--pbkdf-force-iterations", "4")
    mounted = mount(encrypt_luks2(card, tmp_path / "luks.img", key, *costs), "--key-file", key)

    descriptors = Path(f"/proc/{mounted.proxy.pid}/fd").iterdir()
    [memory] = (each for each in descriptors if "guest-memory" in each.readlink().name)
    assert memory.stat().st_blocks * 512 < 32 * MIB
    assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"
    mounted.unmount()


def test_one_of_two_partitions(mount, card, tmp_path):
    disk = tmp_path / "disk.img"
    disk.write_bytes(bytes(MIB) + 2 * card.path.read_bytes())
    tool("sfdisk", "-q", disk, input=b"1MiB,2MiB,c\n3MiB,2MiB,c\n")
    before = disk.read_bytes()
    assert "several partitions" in mount(disk, status=1).run.stderr

    mounted = mount(disk, "--partition", "2")
    (mounted.path / "new").write_bytes(bytes(len(DATA)))
    with held_open(mounted.path / "new") as file:
        os.write(file, DATA)  # An overwrite, which the proxy does itself.
    mounted.unmount()

    after = disk.read_bytes()
    assert after[: 3 * MIB] == before[: 3 * MIB]
    card.path.write_bytes(after[3 * MIB :])
    assert_ended_cleanly(mounted, card)


def test_the_rules_for_a_stacks_shell_apply(mount, card):
    mounted = mount(card, "--stack", ROOT / "stacks/guarded.toml")
    assert (mounted.path / "docs/a.txt").read_bytes() == b"alpha"
    with fails_with(errno.EACCES):
        (mounted.path / "docs/a.txt").write_bytes(DATA)
    with fails_with(errno.EACCES):
        (mounted.path / "secret plans/b.txt").read_bytes()
    (mounted.path / "new").write_bytes(DATA)
    mounted.unmount()
    assert_ended_cleanly(mounted, card)
    assert card.read("/docs/a.txt") == b"alpha"


def test_a_file_with_two_paths(mount, card):
    """The image is the first of two ramdisks, and a view shows the second twice."""
    mounted = mount(card, "--stack", ROOT / "stacks/joined.toml")
    file, mirror = mounted.path / "media/card/a", mounted.path / "mirror/a"
    for text in b"old", b"new":
        file.write_bytes(text)
        assert mirror.read_bytes() == text
    file.unlink()
    assert not mirror.exists()
    (mounted.path / "new").write_bytes(DATA)
    mounted.unmount()
    assert_ended_cleanly(mounted, card)


def test_utc_offset_with_a_stack_that_has_no_app(baklava, mount, card):
    mounted = mount(card, "--utc-offset", "-05:30", "--stack", baklava.stack(DISK + FAT))
    os.utime(mounted.path / "docs/a.txt", (0, 1718452800))  # 2024-06-15 12:00 UTC
    assert (mounted.path / "docs/a.txt").stat().st_mtime == 1718452800
    mounted.unmount()
    assert b"2024-06-15   6:30" in card.mtools("mdir", "::/docs")


def test_an_image_with_no_volume_is_left_alone(mount, tmp_path):
    noise = tmp_path / "noise.img"
    noise.write_bytes(DATA * 40)
    mounted = mount(noise, status=1)
    assert "FAT" in mounted.run.stderr
    assert not mounted.is_mounted
    assert noise.read_bytes() == DATA * 40


def test_refusals(baklava, mount_point, card, tmp_path):
    here = mount_point()
    (tmp_path / "empty.img").touch()
    stacks = {
        "two-disks": DISK + FAT + '[server.other]\ntype = "disk"\nindex = 1\n',
        "no-tree": DISK,
        "two-apps": DISK
        + FAT
        + "".join(f'[app.{name}]\nprogram = "shell"\nroot = "fat"\n' for name in "ab"),
    }
    for name, text in stacks.items():
        baklava.stack(text, name)
    for arguments, words in [
        ([card, "absent"], "absent: No such file or directory"),
        ([card, ""], "No such file or directory"),
        ([card, card], "Not a directory"),
        (["absent.img", here], "absent.img: No such file or directory"),
        (["empty.img", here], "empty.img is empty"),
        ([tmp_path, here], "Is a directory"),
        ([card, here, "--utc-offset", "noon"], "--utc-offset: 'noon' is not an offset"),
        ([card, here, "--key-file", "no-tree"], "holds no LUKS volume"),
        ([here], "give IMAGE and DIR"),
        ([here, "--stack", "no-tree"], "give an IMAGE for [server.disk]"),
        ([card, here, "-o", "allow_other,sync"], "-o: there is no option 'sync'"),
        ([card, here, "-o", "umask=8"], "-o umask: give an octal mask"),
        ([card, here, "-o", "uid=-1"], "-o uid: '-1' is neither a name"),
        ([card, here, "-o", "utc_offset=noon"], "--utc-offset: 'noon' is not an offset"),
        ([card, here, "--memory", "8M"], "is too little"),
        ([card, here, "--stack", "two-disks"], "it has several: disk, other"),
        ([card, here, "--stack", "no-tree"], "needs a directory tree"),
        ([card, here, "--stack", "two-apps"], "has several apps (a, b)"),
    ]:
        assert words in baklava("mount", *arguments, status=2).stderr
    assert "is not mounted" in baklava("unmount", here, status=2).stderr


def test_a_mount_of_another_kind_is_left_alone(monkeypatch, tmp_path):
    assert mounts.mount_at(Path("/proc")).type == b"proc"
    monkeypatch.setattr(
        mounts, "mount_at", lambda path: mounts.Mount(path, b"fuse.sshfs", path, b"")
    )
    with pytest.raises(BaklavaError, match="is not a Baklava mount"):
        stop.unmount(str(tmp_path), force=True)


def test_a_mount_point_that_apparmor_refuses_gets_a_hint(start_mock, monkeypatch, tmp_path):
    monkeypatch.setattr(start, "APPARMOR_PROFILE", tmp_path / "profile")
    assert start.refusal_hint(Path("/srv/card")) == ""
    start.APPARMOR_PROFILE.touch()
    for allowed in Path.home() / "card", "/mnt", "/media/a/b", "/tmp/card":
        assert start.refusal_hint(Path(allowed)) == ""
    for refused in "/srv/card", "/media", "/mnt2":
        assert "AppArmor" in start.refusal_hint(Path(refused))

    hint = start.refusal_hint(Path("/srv/card"))
    rig = start_mock(before_boot=[("hold", Gateway.status)], hint=hint)
    rig.path.rmdir()
    rig.guest.release()
    rig.check_end(1)
    assert f"cannot mount at {rig.path}; AppArmor" in rig.messages


def test_a_host_without_fuse_is_told_so(monkeypatch, tmp_path):
    monkeypatch.setattr(start, "FUSE_DEVICE", tmp_path / "fuse")
    with pytest.raises(BaklavaError, match="a mount needs FUSE"):
        start.check_host(str(tmp_path))
