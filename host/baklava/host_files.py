"""Reading the files that a user names. Each function's ValueError says what is wrong with one."""

import errno
import io
import os
import shlex
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from baklava.sizes import format_size

_ELF_MAGIC = b"\x7fELF"
_AMD64_EXECUTABLE = b"\x02\x00\x3e\x00"  # e_type and e_machine

RELEASE_SECONDS = 2

T = TypeVar("T")


def when_released(take: Callable[[], T]) -> T:
    """Retries for a moment, as `fusermount3 -u` returns just before a mount's last flush ends."""
    deadline = time.monotonic() + RELEASE_SECONDS
    while True:
        try:
            return take()
        except OSError as error:
            held = error.errno in (errno.EWOULDBLOCK, errno.EBUSY, errno.EADDRINUSE)
            if not held or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def read_text(path: Path, limit: int | None = None) -> str:
    """`limit` is in bytes."""
    try:
        with path.open("rb") as file:
            contents = file.read(-1 if limit is None else limit + 1)
        if limit is not None and len(contents) > limit:
            raise ValueError(f"{path}: is too large; the limit is {format_size(limit)}")
        return io.TextIOWrapper(io.BytesIO(contents), encoding="utf-8-sig").read()
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error


def check_readable(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    if not stat.S_ISREG(mode):
        raise ValueError(
            f"{path}: {'Is a directory' if stat.S_ISDIR(mode) else 'Not a plain file'}"
        )
    if not os.access(path, os.R_OK):
        raise ValueError(f"{path}: Permission denied")


def check_disk(path: Path) -> None:
    if not path.is_block_device():
        check_readable(path)
        if path.stat().st_size == 0:
            raise ValueError(f"{path} is empty")


def check_program(path: Path) -> None:
    if path.parent.name == "build" and not path.exists():
        command = shlex.join(["baklava", "build", str(path.parent.parent)])
        raise ValueError(f"{path}: No such file or directory; make it with: {command}")
    check_readable(path)
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(_ELF_MAGIC):
        raise ValueError(f"{path} is not an ELF file")
    if header[16:] != _AMD64_EXECUTABLE:
        raise ValueError(f"{path} is not a statically linked x86-64 program")
