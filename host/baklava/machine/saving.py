"""--save and -o: the named file is replaced whole by a complete, durable copy, or not at all."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.machine import permissions
from baklava.machine.disks import open_locked
from baklava.stack.model import Stack


@contextmanager
def _draft_beside(target: Path) -> Iterator[tuple[Path, int]]:
    draft = target.with_name(f".baklava-{os.urandom(6).hex()}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions.PRIVATE)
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
        with _draft_beside(target) as (_, draft):
            if target.exists():
                permissions.keep_owner(target, draft)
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


def images_of(stack: Stack) -> list[Path]:
    """Bytes of any of them may be in whatever a run of `stack` writes."""
    unnamed = [name for name, draft in stack.drafts.items() if not draft.path]
    held = (stack.ramdisks | stack.disks).items()
    return [each.image for name, each in held if each.image and name not in unnamed]


def reserve(paths: Iterable[Path], files: ExitStack) -> list[int]:
    """Locks those that exist, since what another wrote to one would be lost with the old file."""
    return [open_locked(path, False, files) for path in paths if path.exists()]


def save(
    path: Path,
    write: Callable[[int], None],
    option: str = "--save",
    sources: Iterable[Path] = (),
    reserved: Iterable[int] = (),
    replaces: bool = True,
) -> None:
    """The file is no more readable than any of `sources`. `reserved` is from `reserve`."""
    target = _target(path)
    try:
        with _draft_beside(target) as (draft, descriptor), ExitStack() as files:
            write(descriptor)
            permissions.grant(descriptor, target, sources)
            os.fsync(descriptor)
            if not replaces:  # Even one that has appeared meanwhile.
                os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions.PRIVATE))
            elif target.exists():
                now = target.stat()
                if not any(os.path.samestat(os.fstat(each), now) for each in reserved):
                    open_locked(path, False, files)
            draft.replace(target)
    except BaklavaError as error:
        raise BaklavaError(f"{option}: {error}", Status.FAILURE) from error
    except OSError as error:
        message = f"{option}: {path}: {error.strerror}; the file was left as it was"
        raise BaklavaError(message, Status.FAILURE) from error
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
