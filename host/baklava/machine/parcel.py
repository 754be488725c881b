"""What `run --put` hands to the shell, which unpacks it: apps/shell/parcel.cc.

An entry is `MODE SECONDS NANOSECONDS SIZE PATH`, a NUL, and SIZE bytes: a file's contents or a
link's target. A directory comes before what it holds. Zeros follow the last entry.
"""

import mmap
import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.machine.memory import copy_sparsely
from baklava.sizes import PAGE, format_size, round_up

MAX_PATH = 4095


@dataclass(frozen=True)
class Entry:
    source: str
    path: bytes  # From the shell's root.
    status: os.stat_result

    @property
    def size(self) -> int:
        return self.status.st_size if stat.S_ISREG(self.status.st_mode) else 0


def _entries(source: str) -> Iterator[Entry]:
    """As for `put`, `folder/.` stands for the folder's contents. A link is followed only here."""
    name = os.path.basename(source.rstrip("/"))  # noqa: PTH119, since a Path forgets the dot.
    top = b"" if name in ("", ".", "..") else os.fsencode(name)
    waiting = [Entry(source, top, os.stat(source))]  # noqa: PTH116, since Path("") is ".".
    while waiting:
        entry = waiting.pop()
        mode = entry.status.st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
            raise BaklavaError(f"--put: {entry.source}: is neither a file, a folder nor a link")
        if len(entry.path) > MAX_PATH:
            raise BaklavaError(f"--put: {entry.source}: File name too long")
        if entry.path:
            yield entry
        if stat.S_ISDIR(mode):
            prefix = entry.path + b"/" if entry.path else b""
            for each in sorted(os.scandir(entry.source), key=lambda x: x.name, reverse=True):
                status = each.stat(follow_symlinks=False)
                waiting.append(Entry(each.path, prefix + os.fsencode(each.name), status))


def _append(parcel: int, end: int, entry: Entry) -> int:
    """Gives the new end."""
    mode, stamp = entry.status.st_mode, entry.status.st_mtime_ns
    is_link = stat.S_ISLNK(mode)
    target = os.readlink(os.fsencode(entry.source)) if is_link else b""  # noqa: PTH115, verbatim.
    numbers = mode, *divmod(stamp, 10**9), entry.size + len(target)
    head = b"%d %d %d %d %s\0%s" % (*numbers, entry.path, target)
    with open(parcel, "wb", closefd=False) as file:
        file.seek(end)
        file.write(head)
    if stat.S_ISREG(mode):
        with Path(entry.source).open("rb") as file:
            copy_sparsely(file.fileno(), 0, entry.size, parcel, end + len(head))
            after = os.fstat(file.fileno())
            is_longer = os.pread(file.fileno(), 1, entry.size)
            if is_longer or (after.st_size, after.st_mtime_ns) != (entry.size, stamp):
                raise BaklavaError(f"--put: {entry.source}: changed while it was read")
    return end + len(head) + entry.size


@contextmanager
def pack(sources: Sequence[str]) -> Iterator[Path]:
    """Gives a file that has no name of its own."""
    with tempfile.TemporaryFile() as parcel:
        subject, end = "", 0
        try:
            entries = [entry for source in sources for entry in _entries(source)]
            size = sum(entry.size for entry in entries)
            if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
                raise BaklavaError(
                    f"--put: {format_size(size)} won't fit in memory; use `baklava put` for it"
                )
            for entry in entries:
                subject = entry.source
                end = _append(parcel.fileno(), end, entry)
            parcel.truncate(round_up(end + 1, PAGE))
        except OSError as error:
            raise BaklavaError(f"--put: {subject or error.filename}: {error.strerror}") from error
        yield Path(f"/proc/self/fd/{parcel.fileno()}")


def programs_in(parcel: Path) -> Iterator[bytes]:
    with parcel.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as packed:
        at = 0
        while packed[at]:
            start = packed.find(b"\0", at) + 1
            at = start + int(packed[at:start].split()[3])
            if packed[start : start + 4] == b"\x7fELF":
                yield packed[start:at]
