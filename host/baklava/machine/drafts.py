"""The empty files that --overlay and --transient begin with."""

import os
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.machine import disks, permissions, saving
from baklava.stack import base_stamp
from baklava.stack.inquiry import Inquiry
from baklava.stack.keys import Kind
from baklava.stack.model import Draft, Stack

_IN_MEMORY = "tmpfs", "ramfs"


def _is_in_memory(folder: Path) -> bool:
    device = folder.stat().st_dev
    with Path("/proc/self/mountinfo").open(errors="replace") as mounts:
        return any(
            line.split()[2] == f"{os.major(device)}:{os.minor(device)}"
            and line.partition(" - ")[2].startswith(_IN_MEMORY)
            for line in mounts
        )


def _unnamed(files: ExitStack) -> Path:
    """Changes can be larger than the host's memory, so a tmpfs is the last resort."""
    names = os.environ.get("TMPDIR"), "/var/tmp", "/tmp", os.environ.get("HOME")
    folders = [Path(name) for name in names if name and os.access(name, os.W_OK)]
    for folder in sorted(folders, key=_is_in_memory):
        with suppress(OSError):
            file = files.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            return Path(f"/proc/self/fd/{file.fileno()}")
    raise BaklavaError("--transient: there is no folder for a temporary file; set TMPDIR to one")


def _sync_folder(path: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _make(draft: Draft, path: Path, inquiry: Inquiry, files: ExitStack) -> int:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, permissions.PRIVATE))
    target = Path(os.path.realpath(path))
    descriptor = disks.open_locked(path, False, files)
    if os.fstat(descriptor).st_size:
        raise BaklavaError(f"--overlay: {path} is in use; another program has just filled it")
    files.callback(take_back, inquiry)
    if draft.image:
        base_stamp.record(descriptor, draft.image)
    sources = [each for each in saving.images_of(inquiry.stack) if each != path]
    permissions.grant(descriptor, target if draft.was_empty else None, sources)
    _sync_folder(target)
    return descriptor


def provide(stack: Stack, inquiry: Inquiry, files: ExitStack) -> tuple[Stack, dict[str, int]]:
    """For one boot. Also gives the descriptors that it has locked, by server.

    Closing `files` calls `take_back`, after all that is added to them later."""
    servers, locked = dict(stack.servers), {}
    for name, draft in stack.drafts.items():
        if not draft.path:
            servers[name] = servers[name].with_keys({Kind.ATTACHED_FILE: _unnamed(files)})
            continue
        try:
            locked[name] = _make(draft, draft.path, inquiry, files)
        except OSError as error:
            raise BaklavaError(f"--overlay: {draft.path}: {error.strerror}") from error
    return replace(stack, servers=servers), locked


def take_back(inquiry: Inquiry) -> None:
    """After a boot in which no app has run. The lock must have been held since `provide`, or else
    another command's changes could be in the file."""
    for draft in inquiry.stack.drafts.values():
        if draft.path and inquiry.has_run_nothing:
            target = Path(os.path.realpath(draft.path))
            with suppress(OSError):
                if draft.was_empty:
                    os.truncate(target, 0)
                else:
                    target.unlink()
