"""What the tests of real programs on a mount share."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager

from support import ENVIRONMENT, LONG

PATIENCE = 3600 if LONG else 120


@contextmanager
def served(mount, image, *options):
    """A mount that must unmount cleanly. A call that hangs is ended by the death of the proxy."""
    mounted = mount(image, *options)
    watchdog = threading.Timer(PATIENCE, mounted.proxy.send, [signal.SIGKILL])
    watchdog.start()
    try:
        yield mounted
    finally:
        watchdog.cancel()
    mounted.unmount()


@contextmanager
def checked(mount, card, *options):
    """The directory of a FAT image, which fsck.fat must find clean afterwards."""
    with served(mount, card, *options) as mounted:
        yield mounted.path
    card.fsck()


def run(*command, environment=None, **options) -> str:
    """What a program printed. It must succeed, with nothing on stderr."""
    done = subprocess.run(
        list(map(str, command)),
        env=ENVIRONMENT | (environment or {}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert (done.returncode, done.stderr) == (0, ""), (command, done.stdout[-2000:], done.stderr)
    return done.stdout


def tree(top) -> dict[str, bytes | None]:
    """As Image.tree, of a directory."""
    return {
        str(path.relative_to(top)): None if path.is_dir() else path.read_bytes()
        for path in top.rglob("*")
    }


def forget(path):
    """Drops a file's clean pages from the kernel's cache, so that reads reach the proxy."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
