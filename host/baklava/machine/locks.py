"""One writer of an image, or any number of readers, by both conventions that programs follow.

Linux's tools use flock. QEMU's use locks of the open file description, which flock doesn't see: for
each permission, a shared lock on one byte says "I use it", and on another "nobody else may". Each
program sets its own bytes and then looks at the opposite ones, so of two that race, one at least
backs off.
"""

import errno
import fcntl
import os
import struct

_USES, _FORBIDS = 100, 200  # The first byte of each kind, as in QEMU's block/file-posix.c.
_READ, _WRITE, _RESIZE = 0, 1, 3
_RANGE = struct.Struct("hhqqi0q")  # struct flock


def _on_byte(descriptor: int, command: int, kind: int, byte: int) -> int:
    answer = fcntl.fcntl(descriptor, command, _RANGE.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_RANGE.unpack(answer)[0])


def take(descriptor: int, read_only: bool) -> None:
    """Raises BlockingIOError if another has the image. The locks last until the file is closed."""
    fcntl.flock(descriptor, (fcntl.LOCK_SH if read_only else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    used = [_READ] if read_only else [_READ, _WRITE]
    forbidden = [_WRITE, _RESIZE] if read_only else [_READ, _WRITE, _RESIZE]
    for byte in [_USES + each for each in used] + [_FORBIDS + each for each in forbidden]:
        _on_byte(descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, byte)
    for byte in [_FORBIDS + each for each in used] + [_USES + each for each in forbidden]:
        if _on_byte(descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) != fcntl.F_UNLCK:
            raise OSError(errno.EWOULDBLOCK, os.strerror(errno.EWOULDBLOCK))
