"""Notices that an image has changed under its overlay, for which its format has no means.

A new overlay gets the image's size and time as an extended attribute. The usual ways to copy files
keep both times and attributes, or else lose the attribute, so a copy is not taken for a change.
"""

import os
from contextlib import suppress
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.messages import quoted_path

_ATTRIBUTE = "user.baklava.base"


def _stamp(image: os.stat_result) -> bytes:
    return f"{image.st_size} {image.st_mtime_ns}".encode()


def record(overlay: int, image: Path) -> None:
    with suppress(OSError):  # Not every file system has such attributes.
        if image.is_file():  # A device's time says nothing of its bytes.
            os.setxattr(overlay, _ATTRIBUTE, _stamp(image.stat()))


def check(overlay: Path, image: Path) -> None:
    """Whoever wrote the overlay after the change knew of that, as `qemu-img commit` does."""
    try:
        recorded, now, written = os.getxattr(overlay, _ATTRIBUTE), image.stat(), overlay.stat()
    except OSError:
        return
    if recorded != _stamp(now) and now.st_ctime_ns > written.st_mtime_ns:
        raise BaklavaError(
            f"{image} has changed since {overlay} was made, or is another image, so the two would"
            f" make a damaged volume; if its bytes are the same, run touch {quoted_path(overlay)}",
            Status.FAILURE,
        )
