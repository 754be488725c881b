"""Archives for the tests: of a real tree by real programs, and of made-up members."""

import errno
import io
import os
import random
import tarfile
from pathlib import Path

from support import MIB

DEEP = "/".join(["a directory with a long name"] * 5)  # Beyond `name`, but ustar can split it.
TIME = 1_700_000_000_123_456_789


def sparse(path: Path, size: int, offsets):
    with path.open("wb") as file:
        file.truncate(size)
        for offset in offsets:
            file.seek(offset)
            file.write(f"at {offset}".encode())


def make_source(top: Path, format: str) -> Path:
    """All that the format can hold."""
    (top / "private/empty").mkdir(parents=True)
    for size in (0, 1, 511, 512, 513, 70_000):
        (top / f"size {size}").write_bytes(random.Random(size).randbytes(size))
    (top / "crème brûlée\r\n").write_text("sucre")
    (top / os.fsdecode(b"latin \xe9")).write_text("no UTF-8")
    os.link(top / "size 513", top / "private/second")
    os.link(top / "size 513", top / "third")
    for name, target in {"near": "size 1", "far": "/etc/passwd", "up": "../../none"}.items():
        (top / name).symlink_to(target)
    os.link(top / "near", top / "near too", follow_symlinks=False)
    (top / "size 1").chmod(0o4751)
    (top / "size 511").chmod(0o444)
    (top / "private").chmod(0o1750)
    if format != "v7":
        os.mkfifo(top / "fifo")
        (top / DEEP).mkdir(parents=True)
        (top / DEEP / "file").write_text("deep")
    if format in ("gnu", "pax"):
        (top / ("n" * 255)).write_text("long")
        os.link(top / ("n" * 255), top / ("o" * 255))
        (top / "long link").symlink_to("t/" * 500 + "t")
        sparse(top / "many runs", 4 * MIB, range(8192, 4 * MIB, 65536))
        sparse(top / "ends in data", MIB, [0, MIB + 5])
        sparse(top / "all hole", MIB, [])
    if format == "pax":
        try:
            os.setxattr(top / "size 0", "user.binary", b"\0\n=\xff")
            os.setxattr(top / "size 0", "user.a=b%41 é", b"")
            os.setxattr(top / "private", "user.comment", b"x" * 1000)
        except OSError as error:
            assert error.errno == errno.ENOTSUP
    for number, path in enumerate(sorted([top, *top.rglob("*")])):
        time = TIME + number * 10**9
        os.utime(path, ns=(time, time), follow_symlinks=False)
        if os.geteuid() == 0 and not path.lstat().st_mode & 0o4000:
            os.chown(path, 1000 + number, 2000 + number, follow_symlinks=False)
    return top


def member(name, data=b"", format=tarfile.PAX_FORMAT, **fields) -> bytes:
    """Its headers and its data. `fields` are those of tarfile.TarInfo."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(format) + padded(data)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 512)


def directory(name, **fields) -> bytes:
    return member(name, type=tarfile.DIRTYPE, **fields)


def symbolic_link(name, target) -> bytes:
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target, **fields) -> bytes:
    return member(name, type=tarfile.LNKTYPE, linkname=target, **fields)


def global_records(**records) -> bytes:
    return tarfile.TarInfo.create_pax_global_header(records)


def patched(blocks: bytes, offset: int, text: bytes, signed=False) -> bytes:
    """With other bytes in the first header, and the checksum that goes with them."""
    header = io.BytesIO(blocks[:512])
    header.seek(offset)
    header.write(text)
    checksum = tarfile.calc_chksums(header.getvalue())[signed]
    header.seek(148)
    header.write(b"%06o\0 " % checksum)
    return header.getvalue() + blocks[512:]


END = bytes(1024)
