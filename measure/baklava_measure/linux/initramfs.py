"""Linux's first file system: a cpio archive in the "newc" format."""

import stat
from collections.abc import Mapping, Sequence


def build(folders: Sequence[str], files: Mapping[str, bytes]) -> bytes:
    entries = [
        *((name, stat.S_IFDIR | 0o755, b"") for name in folders),
        *((name, stat.S_IFREG | 0o755, data) for name, data in files.items()),
        ("TRAILER!!!", 0, b""),
    ]
    return b"".join(_entry(inode, *entry) for inode, entry in enumerate(entries, 1))


def _entry(inode: int, name: str, mode: int, data: bytes) -> bytes:
    path = name.encode() + b"\0"
    owner, group, links, time, devices, checksum = 0, 0, 1, 0, (0, 0, 0, 0), 0
    fields = (inode, mode, owner, group, links, time, len(data), *devices, len(path), checksum)
    header = b"070701" + b"".join(b"%08X" % field for field in fields)
    return _padded(header + path) + _padded(data)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
