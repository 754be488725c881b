"""Trees of files on the host: how tests make them, and all that `cp -a` would keep of them."""

import hashlib
import os
import random
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from support import MIB

IS_ROOT = os.geteuid() == 0
TIME = 1_500_000_000  # Even, as FAT needs.

# Around the sizes at which bytes take another way.
PLAIN = {
    "empty": 0,
    "one byte": 1,
    "Été à Zürich/a=b,c.txt": 65535,
    "Été à Zürich/second.bin": 65536,
    "Été à Zürich/-third": (128 << 10) + 1,
    "DCIM/100CANON/IMG_0001.JPG": MIB + 77,
    "DCIM/100CANON/IMG_0002.JPG": 9 * MIB,
    **{f"many/Letter number {number}": 100 * number for number in range(40)},
}


def access_list(user: int) -> bytes:
    """rw for the owner and `user`, r for the group, and nothing for others."""
    entries = (1, 6, -1), (2, 6, user), (4, 4, -1), (0x10, 6, -1), (0x20, 0, -1)
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)


def set_times(top: Path, nanoseconds=0):
    for number, path in enumerate([top, *sorted(top.rglob("*"))]):
        time = (TIME + 2 * number) * 10**9 + nanoseconds
        os.utime(path, ns=(time, time), follow_symlinks=False)


def make_plain(top: Path, sizes=PLAIN) -> Path:
    """What every format holds."""
    (top / "nothing here").mkdir(parents=True)
    for name, size in sizes.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(random.Random(name).randbytes(size))
    set_times(top)
    return top


def make_system(top: Path) -> Path:
    """Some of all that POSIX has."""
    make_plain(top)
    (top / "lost+found").mkdir(0o700)
    (top / os.fsdecode(b"not \xff UTF-8\n")).write_text("bytes")
    (top / "relative").symlink_to("many")
    (top / "dangling").symlink_to("/no/such/" + "n" * 200)
    (top / "many/linked").hardlink_to(top / "one byte")
    (top / "DCIM/linked").hardlink_to(top / "one byte")
    os.link(top / "relative", top / "linked link", follow_symlinks=False)
    os.mkfifo(top / "fifo")
    os.mknod(top / "socket", stat.S_IFSOCK | 0o640)
    with (top / "holes").open("wb") as file:
        for offset in 3 * MIB, 20 * MIB:
            os.pwrite(file.fileno(), b"data" * 50000, offset)
        file.truncate(30 * MIB)
    os.setxattr(top / "empty", "user.note", b"\0\xff")
    os.setxattr(top / "many", "user.empty", b"")
    os.setxattr(top / "holes", "system.posix_acl_access", access_list(77))
    os.setxattr(top / "DCIM", "system.posix_acl_default", access_list(78))
    (top / "nothing here").chmod(0o1777)
    (top / "Été à Zürich").chmod(0o500)
    if IS_ROOT:
        os.mknod(top / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        os.mknod(top / "disk", stat.S_IFBLK | 0o600, os.makedev(259, 70000))
        os.chown(top / "dangling", 5, 6, follow_symlinks=False)
        for name, mode in ("su", 0o6711), ("ping", 0o555), ("shadow", 0):
            (top / name).write_text(name)
            os.chown(top / name, 100000, 7)
            (top / name).chmod(mode)
        may_send_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
        os.setxattr(top / "ping", "security.capability", may_send_raw)
    top.chmod(0o751)
    set_times(top, nanoseconds=123456789)
    return top


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "directory"


def contents(top: Path) -> dict[str, tuple]:
    """What every format keeps."""
    return {
        str(path.relative_to(top)): (_digest(path), int(path.stat().st_mtime))
        for path in top.rglob("*")
    }


def everything(top: Path, time_unit=1) -> dict[str, dict]:
    found, first_names = {}, {}
    for path in [top, *sorted(top.rglob("*"))]:
        status, name = path.lstat(), str(path.relative_to(top))
        found[name] = {
            "mode": stat.filemode(status.st_mode),
            "owner": (status.st_uid, status.st_gid),
            "device": status.st_rdev,
            "time": status.st_mtime_ns // time_unit,
            "first name": first_names.setdefault(status.st_ino, name),
            "extended": {
                each: os.getxattr(path, each, follow_symlinks=False)
                for each in os.listxattr(path, follow_symlinks=False)
            },
        }
        if path.is_symlink():
            found[name]["target"] = path.readlink()
        elif path.is_file():
            is_sparse = status.st_blocks * 512 < status.st_size - 16 * MIB
            found[name] |= {"bytes": _digest(path), "is sparse": is_sparse}
    return found


def not_as_root() -> list[str]:
    """What goes before a command. A user namespace lets it keep the test's files."""
    prefix = ["unshare", "--map-user=1201", "--map-group=1201"] if IS_ROOT else []
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("no user namespace")
    return prefix
