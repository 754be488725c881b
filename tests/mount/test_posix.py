"""What a volume with all of POSIX stores, through a mount of `scratch` behind `access`."""

import ctypes
import errno
import fcntl
import mmap
import os
import random
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mount.mock.rig import outcome, wait_until
from mount.served import PATIENCE, checked, run, served
from support import ENVIRONMENT, MIB, Baklava
from tar.archives import END, directory, member

STACK = """
server.memory = { type = "scratch", size = "32M" }
server.guard = { type = "access", on = "memory", rules = [
    { path = "/sealed/*", allow = [] },
    { path = "/**", allow = ["read", "write"] },
] }
"""
ADA, BOB, STAFF = 1201, 1202, 1300
NO_REPLACE, EXCHANGE = 1, 2
KEEP_SIZE, PUNCH, ZERO_RANGE = 1, 3, 16

_libc = ctypes.CDLL(None, use_errno=True)

as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other users")


def must(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), "")


def rename(old, new, flags):
    must(_libc.renameat2(-100, bytes(old), -100, bytes(new), flags))


def allocate(file, mode, offset, length):
    must(_libc.fallocate(file.fileno(), mode, ctypes.c_long(offset), ctypes.c_long(length)))


def owners(path):
    status = path.lstat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


@contextmanager
def acting_as(user, top, umask=0o022):
    """From within `top`, since the folders above it are private."""
    before, old_umask = Path.cwd(), os.umask(umask)
    os.chdir(top)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield Path()
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.chdir(before)
        os.umask(old_umask)


def check_symbolic_links(top):
    (top / "folder").mkdir()
    (top / "folder/file").write_text("found")
    for name, target in {"near": "folder", "loop": "loop", "long": "n" * 4095}.items():
        (top / name).symlink_to(target)
        assert (str((top / name).readlink()), (top / name).lstat().st_size) == (target, len(target))
    assert (top / "near/file").read_text() == "found"
    assert outcome((top / "loop").read_text) == "ELOOP"
    (top / "loop").rename(top / "near")
    assert (top / "near").readlink().name == "loop"


def check_hard_links(top):
    first, second = top / "first", top / "folder/second"
    (top / "folder").mkdir()
    first.write_text("one")
    os.link(first, second)
    assert first.stat() == second.stat() and first.stat().st_nlink == 2
    assert {entry.inode() for entry in os.scandir(second.parent)} == {first.stat().st_ino}
    with first.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:] = b"two"
        assert second.read_text() == "two"
        first.rename(second)
        first.unlink()
        assert second.stat().st_nlink == os.fstat(file.fileno()).st_nlink == 1
        second.unlink()
        assert os.fstat(file.fileno()).st_nlink == 0
    assert outcome(os.link, top / "folder", first) == "EPERM"
    assert [path.stat().st_nlink for path in (top, top / "folder")] == [3, 2]


def check_special_files(top):
    os.mkfifo(top / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(top, os.O_PATH)
        listener.bind(f"/proc/self/fd/{folder}/socket")
        os.close(folder)
    assert (top / "socket").is_socket()
    with (top / "fifo").open("r+b", buffering=0) as fifo:
        (top / "fifo").unlink()
        assert (fifo.write(b"x"), fifo.read(1)) == (1, b"x")
        assert os.fstat(fifo.fileno()).st_nlink == 0
    if os.getuid() == 0:
        for name, kind in ("char", stat.S_IFCHR), ("block", stat.S_IFBLK):
            os.mknod(top / name, kind | 0o600, number := os.makedev(4000, 700_000))
            assert ((top / name).stat().st_mode, (top / name).stat().st_rdev) == (
                kind | 0o600,
                number,
            )
    assert ~os.statvfs(top).f_flag & (os.ST_NOSUID | os.ST_NODEV) == 0


def check_times(top):
    path = top / "dated"
    path.touch()
    for time in 1_700_000_001_123_456_789, -1_500_000_000:
        os.utime(path, ns=(time + 1, time))
        assert (path.stat().st_atime_ns, path.stat().st_mtime_ns) == (time + 1, time)
    for change in (
        lambda: path.chmod(0o600),
        lambda: os.link(path, top / "again"),
        lambda: (top / "again").unlink(),
        lambda: os.setxattr(path, "user.a", b""),
    ):
        before = path.stat()
        change()
        assert path.stat().st_ctime_ns > before.st_ctime_ns
        assert path.stat().st_mtime_ns == before.st_mtime_ns


def check_extended_attributes(top):
    (top / "file").touch()
    largest = bytes(range(256)) * 256
    for path in top, top / "file":
        os.setxattr(path, "user.large", largest)
        os.setxattr(path, "user.empty", b"", os.XATTR_CREATE)
        assert sorted(os.listxattr(path)) == ["user.empty", "user.large"]
        assert (os.getxattr(path, "user.large"), os.getxattr(path, "user.empty")) == (largest, b"")
        assert outcome(os.setxattr, path, "user.empty", b"", os.XATTR_CREATE) == "EEXIST"
        os.removexattr(path, "user.large")
        assert outcome(os.setxattr, path, "user.large", b"", os.XATTR_REPLACE) == "ENODATA"
        assert outcome(os.getxattr, path, "user.large") == "ENODATA"
        assert outcome(os.setxattr, path, "other.name", b"") == errno.errorcode[errno.ENOTSUP]
    if os.getuid() == 0:  # A write takes a program's capabilities away.
        with (top / "file").open("wb", buffering=0) as file:
            file.write(b"before")
            os.setxattr(file.fileno(), "security.capability", b"\0\0\0\2" + bytes(16))
            file.write(b"after")
        assert os.listxattr(top / "file") == ["user.empty"]


def check_acls(top):
    run("setfacl", "-m", f"d:u:{ADA}:rwx,d:g::r-x,d:o::-", top)
    run(
        "sh", "-c", "umask 077; touch file; mkdir folder; ln -s file link; cp -p file copy", cwd=top
    )
    run("setfacl", "-m", f"g:{STAFF}:r,m::rwx,o::r", top / "copy")
    (top / "folder").chmod(0o710)
    assert [owners(top / name)[0] for name in ("file", "folder", "copy")] == [0o660, 0o710, 0o674]
    assert run("getfacl", "-cnE", "file", "folder", cwd=top).split() == [
        *("user::rw-", f"user:{ADA}:rwx", "group::r-x", "mask::rw-", "other::---"),
        *("user::rwx", f"user:{ADA}:rwx", "group::r-x", "mask::--x", "other::---"),
        *("default:user::rwx", f"default:user:{ADA}:rwx", "default:group::r-x"),
        *("default:mask::rwx", "default:other::---"),
    ]
    run("setfacl", "-b", top / "copy", top)
    run("sh", "-c", "umask 077; touch plain", cwd=top)
    assert [owners(top / name)[0] for name in ("copy", "plain")] == [0o654, 0o600]
    assert os.listxattr(top / "copy") == os.listxattr(top / "plain") == []


def check_privileges(top):
    """A change of the bytes ends a file's capabilities, and one of its owner the set-ID bits."""
    if os.getuid() != 0:
        return
    path, may_ping = top / "program", bytes.fromhex("0100000200200000") + bytes(12)
    with path.open("wb", buffering=0) as file:
        for change in lambda: file.write(b"x"), lambda: path.open("wb").close():
            file.write(b"x")
            os.setxattr(path, "security.capability", may_ping)
            change()
            assert os.listxattr(path) == []
    for before, after in (0o6755, 0o755), (0o6745, 0o2745):
        path.chmod(before)
        os.chown(path, -1, STAFF)
        assert owners(path)[0] == after


def check_holes(top):
    with (top / "sparse").open("w+b", buffering=0) as file:

        def seek(offset, whence):
            return os.lseek(file.fileno(), offset, whence)

        os.pwrite(file.fileno(), b"x" * 3 * 4096, 1 << 40)
        assert (seek(0, os.SEEK_HOLE), seek(0, os.SEEK_DATA)) == (0, 1 << 40)
        allocate(file, PUNCH, (1 << 40) + 4095, 4098)
        assert seek(1 << 40, os.SEEK_HOLE) == (1 << 40) + 4096
        assert os.pread(file.fileno(), 4100, (1 << 40) + 4094) == b"x" + bytes(4098) + b"x"
        assert outcome(seek, 1 << 41, os.SEEK_DATA) == "ENXIO"

        file.truncate(0)
        allocate(file, KEEP_SIZE, 0, MIB)
        allocate(file, 0, 0, 100)
        status = os.fstat(file.fileno())
        assert (status.st_size, status.st_blocks * 512 >= MIB) == (100, True)
        assert outcome(allocate, file, 0, 0, 64 * MIB) == "ENOSPC"
        assert outcome(allocate, file, ZERO_RANGE, 0, 1) == errno.errorcode[errno.ENOTSUP]

        file.truncate(0)
        file.truncate(MIB)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[-4:] = b"tail"
            with (top / "sparse").open("rb") as reader:
                assert os.lseek(reader.fileno(), 0, os.SEEK_DATA) == MIB - 4096


def check_renames(top):
    file, folder = top / "file", top / "deep/folder"
    folder.mkdir(parents=True)
    (folder / "inner").write_text("inner")
    file.write_text("file")
    assert outcome(rename, file, folder / "inner", NO_REPLACE) == "EEXIST"
    rename(file, folder, EXCHANGE)
    assert ((file / "inner").read_text(), folder.read_text()) == ("inner", "file")
    rename(folder, file / "moved", NO_REPLACE)
    assert sorted(path.name for path in file.iterdir()) == ["inner", "moved"]
    assert outcome(rename, file, folder, EXCHANGE) == "ENOENT"


def check_locks(top):
    (top / "first").touch()
    os.link(top / "first", top / "second")
    script = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX, 1, 5)"
    with (top / "first").open("r+") as first, (top / "second").open("r+") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        assert outcome(fcntl.flock, second, fcntl.LOCK_SH | fcntl.LOCK_NB) == "EAGAIN"
        fcntl.lockf(first, fcntl.LOCK_SH, 10, 0)
        with subprocess.Popen([sys.executable, "-S", "-c", script, top / "second"]) as waiter:
            wait_until(lambda: f" {waiter.pid} " in Path("/proc/locks").read_text())
            assert waiter.poll() is None
            fcntl.lockf(first, fcntl.LOCK_UN)
        assert waiter.returncode == 0


def check_names_are_bytes(top):
    names = {b"a", b"A", b"a.", b"a ", b"\xff\xfe", b"what?\n", b"n" * 255}
    paths = {name: top / os.fsdecode(name) for name in names}
    for name, path in paths.items():
        path.write_bytes(name)
    assert {os.fsencode(path.name): path.read_bytes() for path in top.iterdir()} == {
        name: name for name in names
    }
    assert outcome((top / ("n" * 256)).touch) == "ENAMETOOLONG"


def check_git_keeps_executable_bits(top):
    bare = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    run("git", "init", "-q", "--template=", "-b", "main", cwd=top, environment=bare)
    assert "filemode = true" in (top / ".git/config").read_text()


def test_what_the_volume_stores(baklava, mount):
    with served(mount, None, "--stack", baklava.stack(STACK)) as mounted:
        for check in (
            *(check_symbolic_links, check_hard_links, check_special_files, check_times),
            *(check_extended_attributes, check_acls, check_holes, check_renames, check_locks),
            *(check_privileges, check_names_are_bytes, check_git_keeps_executable_bits),
        ):
            (folder := mounted.path / check.__name__).mkdir()
            check(folder)

        with (folder / "log").open("wb", buffering=0) as log:
            before = mounted.proxy.count_writes()
            for _ in range(50):
                log.write(b"line\n")
            assert mounted.proxy.count_writes() - before < 75  # A reply each, and none on xattrs.

        (mounted.path / "sealed").mkdir()
        (mounted.path / "way").symlink_to("sealed")
        assert outcome((mounted.path / "way/file").touch) == "EACCES"
        assert outcome(os.link, folder / ".git/config", mounted.path / "sealed/file") == "EACCES"


@as_root
def test_linux_checks_what_other_users_do(baklava, mount):
    with served(mount, None, "--stack", baklava.stack(STACK), "-o", "allow_other") as mounted:
        mounted.path.chmod(0o755)
        for name, mode in ("public", 0o1777), ("shared", 0o2777):
            (mounted.path / name).mkdir()
            os.chown(mounted.path / name, 0, STAFF)
            (mounted.path / name).chmod(mode)
        with acting_as(ADA, mounted, umask=0o027) as top:
            assert outcome((top / "file").touch) == "EACCES"
            for folder in top / "public", top / "shared":
                (folder / "file").write_text("Ada's")
                (folder / "folder").mkdir()
                (folder / "link").symlink_to("file")
            assert outcome(os.chown, top / "public/file", BOB, -1) == "EPERM"
            (top / "shared/file").chmod(0o4777)
        made = ["public/file", "public/folder", "public/link", "shared/file", "shared/folder"]
        assert [owners(mounted.path / name) for name in made] == [
            *((0o640, ADA, ADA), (0o750, ADA, ADA), (0o777, ADA, ADA)),
            *((0o4777, ADA, STAFF), (0o2750, ADA, STAFF)),
        ]
        with acting_as(BOB, mounted) as top:
            assert outcome((top / "public/file").read_text) == "EACCES"
            assert outcome((top / "public/file").unlink) == "EPERM"
            assert outcome((top / "public/file").chmod, 0o777) == "EPERM"
            (top / "shared/file").write_text("")
            assert owners(top / "shared/file")[0] == 0o777
        run("setfacl", "-m", f"u:{BOB}:r", mounted.path / "public/file")
        run("setfacl", "-m", f"u:{BOB}:-", mounted.path / "shared/file")
        with acting_as(BOB, mounted) as top:
            assert (top / "public/file").read_text() == "Ada's"
            assert outcome((top / "shared/file").read_text) == "EACCES"


@as_root
def test_other_users_on_a_volume_without_owners(mount, make_image):
    card = make_image({"/Docs/a": b"a"}, size=2 * MIB)
    with checked(mount, card) as path, acting_as(ADA, path) as top:
        assert outcome((top / "Docs/a").read_text) == "EACCES"
    with checked(mount, card, "-o", "allow_other") as path, acting_as(ADA, path) as top:
        assert (top / "docs/A").read_text() == "a"
        assert outcome((top / "Docs/a").write_text, "b") == "EACCES"


LONE_USER = """
    stat -c '%u %a' .; mkdir new; echo text >new/file
    stat -c %u new/file; cat new/file; chmod 0 new/file; cat new/file; true >>new/file

    chmod 4755 new/file; chown -R 0:42 new; stat -c '%u %g %a' new/file
    chmod 4750 new/file; echo more >>new/file; sed -i 1d new/file
    cp -a new copy && install -o 7 -g 8 -m 640 new/file installed
    stat -c '%u %g %a' new/file copy/file installed; cat copy/file
"""


def mount_as_ada(folder, *arguments) -> list[str]:
    """She keeps what it takes to open /dev/fuse, and to reach the test's private folders. Gives
    what goes before a command for that."""
    ada = ["setpriv", f"--reuid={ADA}", f"--regid={ADA}", "--clear-groups"]
    kept = "+sys_admin,+dac_override"
    able = [*ada, "--securebits=+no_setuid_fixup", f"--inh-caps={kept}", f"--ambient-caps={kept}"]
    if subprocess.run([*able, "true"], capture_output=True).returncode != 0:
        pytest.skip("root can't pass on its capabilities")
    run(*able, *Baklava.COMMAND, "mount", "--accel", "tcg", *arguments, folder)
    return able


@as_root
def test_a_create_never_opens_another_users_file(make_image, mount_point):
    """The proxy can't see Bob's system calls, so it takes these four for a rename's two walks."""
    card, folder = make_image({"/secret": b"Ada's"}, size=2 * MIB), mount_point()
    mount_as_ada(folder, card, "-o", "allow_other,fmask=077,dmask=0")
    with acting_as(BOB, folder.path) as top:
        os.close(os.open(top / "secret", os.O_PATH))
        outcome((top / "SECRET").mkdir)
        os.close(os.open(top / "secret", os.O_PATH))
        assert outcome((top / "SECRET").write_text, "Bob's") == "EACCES"
    folder.unmount()
    assert card.read("/secret") == b"Ada's"


def as_lone_user(script, folder, *arguments):
    """Ada mounts, and runs `script` with no capability."""
    able = mount_as_ada(folder, *arguments)
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": PATIENCE}
    enter = "env", "-C", folder, "setpriv", "--inh-caps=-all", "--ambient-caps=-all"
    done = subprocess.run([*able, *enter, "sh", "-c", script], **options)
    folder.unmount()
    return done


@as_root
def test_a_user_who_is_not_root_has_each_owners_rights(baklava, mount_point):
    done = as_lone_user(LONE_USER, mount_point(), "--stack", baklava.stack(STACK))
    assert done.stdout.splitlines() == [
        *("1201 1777", "1201", "text"),
        *("0 42 755", "0 42 4750", "0 42 4750", "7 8 640", "more"),
    ], done.stderr
    assert done.stderr.count("Permission denied") == done.stderr.count("\n") == 2, done.stderr


@as_root
def test_a_user_who_is_not_root_can_read_all_of_an_archive(mount_point, tmp_path):
    """Fedora's /etc/shadow has the mode 0, and nobody can change an archive's modes."""
    archive = tmp_path / "a.tar"
    archive.write_bytes(directory("etc", mode=0) + member("etc/shadow", b"text", mode=0) + END)
    done = as_lone_user("cat etc/*; env test -x etc/shadow", mount_point(), archive)
    assert (done.stdout, done.stderr, done.returncode) == ("text", "", 1)


def test_leases_on_a_file_that_has_holes(mount, tmp_path):
    """In an archive, the routes of a sparse file alternate with holes."""
    with (sparse := tmp_path / "sparse").open("wb") as file:
        for number in range(40):  # More than a handle has routes.
            os.pwrite(file.fileno(), bytes([number + 1]) * 300_000, number * MIB // 2 + 5000)
        file.truncate(21 * MIB)
    run("tar", "--sparse", "-cf", tmp_path / "all.tar", "-C", tmp_path, "sparse")
    expected = sparse.read_bytes()
    with served(mount, tmp_path / "all.tar") as mounted:
        file = os.open(mounted.path / "sparse", os.O_RDONLY | os.O_DIRECT)
        try:
            for offset in random.Random(0).choices(range(len(expected)), k=200):
                assert os.pread(file, 50_000, offset) == expected[offset : offset + 50_000], offset
            assert os.pread(file, 10, 0) + os.pread(file, 10, 5000) == bytes(10) + b"\1" * 10
            mounted.qemu.send(signal.SIGSTOP)  # The hole has not ended leasing.
            assert os.pread(file, 10, 200_000) == b"\1" * 10
        finally:
            mounted.qemu.send(signal.SIGCONT)
            os.close(file)
        assert not os.access(mounted.path / "sparse", os.W_OK)
