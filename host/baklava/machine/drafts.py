"""The empty files that --overlay and --transient begin with."""

import os
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.machine import locks, permissions, saving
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


def _create(draft: Draft, path: Path) -> int:
    flags = os.O_WRONLY if draft.was_empty else os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(path, flags, permissions.PRIVATE)
    if os.fstat(descriptor).st_size:
        os.close(descriptor)
        raise BaklavaError(f"--overlay: {draft.path} is in use; another program has just filled it")
    return descriptor


def _sync_folder(path: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def provide(stack: Stack, inquiry: Inquiry, files: ExitStack) -> Stack:
    """For one boot. Closing `files` calls `take_back`, after all that is added to them later."""
    servers = dict(stack.servers)
    for name, draft in stack.drafts.items():
        if not draft.path:
            servers[name] = servers[name].with_keys({Kind.ATTACHED_FILE: _unnamed(files)})
            continue
        target = Path(os.path.realpath(draft.path))
        try:
            with os.fdopen(_create(draft, target), "wb") as file:
                files.callback(take_back, inquiry)
                sources = [each for each in saving.images_of(stack) if each != draft.path]
                permissions.grant(file.fileno(), target if draft.was_empty else None, sources)
            _sync_folder(target)
        except OSError as error:
            raise BaklavaError(f"--overlay: {draft.path}: {error.strerror}") from error
    return replace(stack, servers=servers)


def take_back(inquiry: Inquiry) -> None:
    """After a boot in which no app has run. The overlay may record a wrong guess at the image."""
    for draft in inquiry.stack.drafts.values():
        if draft.path and inquiry.has_run_nothing:
            target = Path(os.path.realpath(draft.path))
            with suppress(OSError), target.open("r+b") as file:
                locks.take(file.fileno(), read_only=False)  # Else another has begun to use it.
                if draft.was_empty:
                    file.truncate()
                else:
                    target.unlink()
