"""--save and -o: the named file is replaced whole by a complete, durable copy, or not at all."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from baklava.errors import BaklavaError, Status


@contextmanager
def _draft_beside(target: Path) -> Iterator[tuple[Path, int]]:
    draft = target.with_name(f".baklava-{os.urandom(6).hex()}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        yield draft, descriptor
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    """Saving goes through a symbolic link, as writing would."""
    return Path(os.path.realpath(path))


def _objection(target: Path) -> str | None:
    try:
        with suppress(FileNotFoundError):
            mode = target.stat().st_mode
            if not stat.S_ISREG(mode):
                return "Is a directory" if stat.S_ISDIR(mode) else "Not a plain file"
            if not os.access(target, os.W_OK):
                return "Permission denied"
        with _draft_beside(target):
            return None
    except OSError as error:
        return error.strerror


def check_destinations(paths: Mapping[str, Path], option: str = "--save") -> None:
    """Refuses before boot what would otherwise fail only when the work is done."""
    taken = set()
    for path in paths.values():
        target = _target(path)
        if target in taken:
            raise BaklavaError(f"{option}: {path} is named for two ramdisks")
        taken.add(target)
        if objection := _objection(target):
            raise BaklavaError(f"{option}: {path}: {objection}")


def save(path: Path, write: Callable[[int], None], option: str = "--save") -> None:
    target = _target(path)
    try:
        with _draft_beside(target) as (draft, descriptor):
            if target.exists():
                shutil.copymode(target, draft)
            write(descriptor)
            os.fsync(descriptor)
            draft.replace(target)
    except OSError as error:
        message = f"{option}: {path}: {error.strerror}; the file was left as it was"
        raise BaklavaError(message, Status.FAILURE) from error
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
