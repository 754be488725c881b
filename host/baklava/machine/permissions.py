"""Who may use a file that the command writes. It starts out private, and these open it up."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600
_ACL = "system.posix_acl_access"


def _attributes(file: Path | int) -> list[str]:
    with suppress(OSError):  # Not every file system has them.
        return os.listxattr(file)
    return []


def keep_owner(old: Path, new: int) -> None:
    wanted, have = old.stat(), os.fstat(new)
    if (wanted.st_uid, wanted.st_gid) != (have.st_uid, have.st_gid):
        try:
            os.fchown(new, wanted.st_uid, wanted.st_gid)
        except OSError as error:
            reason = "Only root could replace it and keep its owner and group"
            raise OSError(error.errno, reason) from error


def _inherit(old: Path, new: int) -> int:
    """Gives the mode, which comes last: without the ACL its group bits would mean more."""
    keep_owner(old, new)
    if _ACL in _attributes(new):  # The folder's default.
        os.removexattr(new, _ACL)
    for name in _attributes(old):
        if name == _ACL or name.startswith("user."):
            os.setxattr(new, name, os.getxattr(old, name))
    return stat.S_IMODE(old.stat().st_mode)


def _forbidden_by(source: Path, copy: int) -> int:
    """The mode bits that might let someone read `copy` who can't read `source`."""
    status = source.stat()
    group_reads = status.st_mode & stat.S_IRGRP and _ACL not in _attributes(source)
    if group_reads and status.st_mode & stat.S_IROTH:
        return 0
    if group_reads and status.st_gid == os.fstat(copy).st_gid and _ACL not in _attributes(copy):
        return stat.S_IRWXO
    return stat.S_IRWXG | stat.S_IRWXO


def grant(new: int, target: Path | None, sources: Iterable[Path]) -> None:
    """As `target` has them, or as for any new file, but to nobody who can't read all `sources`."""
    os.umask(umask := os.umask(0o077))
    mode = _inherit(target, new) if target and target.exists() else 0o666 & ~umask
    for source in sources:
        try:
            mode &= ~_forbidden_by(source, new)
        except OSError:  # It has gone meanwhile.
            mode &= stat.S_IRWXU
    with suppress(PermissionError):  # As on FAT, where the mount's options decide.
        os.fchmod(new, mode)
