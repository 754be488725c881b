"""Finds a mount and its proxy without a call to either, since they may be dead or stuck."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from baklava.errors import BaklavaError

TYPES = b"fuse.baklava", b"fuseblk.baklava"


def resolve(directory: str) -> Path:
    """Unlike Path.resolve, asks the file system mounted there nothing."""
    try:
        descriptor = os.open(directory, os.O_PATH | os.O_DIRECTORY)
    except OSError as error:
        raise BaklavaError(f"{directory}: {error.strerror}") from error
    try:
        return Path(f"/proc/self/fd/{descriptor}").readlink()
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Mount:
    directory: Path
    type: bytes
    source: Path
    options: bytes

    @property
    def is_ours(self) -> bool:
        return self.type in TYPES

    @property
    def is_read_only(self) -> bool:
        return self.options.startswith(b"ro,")

    @property
    def owner(self) -> int:
        """Of a FUSE mount."""
        return int(self.options.partition(b"user_id=")[2].partition(b",")[0])


def _path(field: bytes) -> Path:
    return Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field)))


def _mounts() -> Iterator[Mount]:
    """The latest first."""
    for line in reversed(Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1]):
        fields = line.split(b" ")
        yield Mount(_path(fields[4]), type=fields[-3], source=_path(fields[-2]), options=fields[-1])


def mount_at(directory: Path) -> Mount | None:
    """The topmost one. `directory` is resolved."""
    return next((mount for mount in _mounts() if mount.directory == directory), None)


def around(directory: Path) -> Mount | None:
    """The one that a resolved directory is in."""
    return next(filter(None, map(mount_at, (directory, *directory.parents))), None)


def of_image(image: Path) -> list[Mount]:
    return [mount for mount in _mounts() if mount.is_ours and mount.source == image.resolve()]


def find(place: str) -> Mount | None:
    """By its directory, or by the image that it serves."""
    try:
        return mount_at(resolve(place))
    except BaklavaError:
        if not (image := Path(place)).exists():
            raise
    found = of_image(image)
    if len(directories := {str(mount.directory) for mount in found}) > 1:
        raise BaklavaError(f"{place} is mounted at {' and '.join(sorted(directories))}; name one")
    return next((mount for mount in found if mount == mount_at(mount.directory)), None)


def control_address(directory: Path, owner: int) -> str:
    """An abstract socket's, so that a killed proxy leaves nothing behind.

    It doesn't depend on the path, since the directories above a mount can be renamed.
    """
    parent = directory.parent.stat()
    place = os.fsencode(f"{parent.st_dev}/{parent.st_ino}/{directory.name}")
    return f"\0baklava-mount-1/{owner}/{hashlib.sha256(place).hexdigest()}"


def operators_address(directory: Path, owner: int) -> str:
    return f"{control_address(directory, owner)}/operator"
