"""Takes a mount back from the proxy when its boot has ended with a report.

The proxy replaces the command's Python, so all that the next boot needs waits in a file in memory,
which QEMU never gets. If the boot fails, the proxy appends the guest's log, and becomes this
program. Otherwise it closes the file.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from baklava import ending
from baklava.errors import Status
from baklava.machine import drafts
from baklava.stack.inquiry import MAX_LOG_BYTES, Inquiry
from baklava.stack.model import Stack


def prepare(
    inquiry: Inquiry, serve: Callable[[Stack], NoReturn], lock: int | None
) -> tuple[int, dict[str, str]]:
    """Gives the file's descriptor, and the command that reads it as options of the proxy.

    `lock` is the descriptor of a new overlay, which the proxy hands back too."""
    descriptor = os.memfd_create("next-boot")
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        pickle.dump((os.path.realpath("/proc/self/cwd"), inquiry, serve, lock), file)
    command = [sys.executable, "-P", "-c", f"import {__name__} as it; it.main()", str(descriptor)]
    return descriptor, {f"again.{index}": word for index, word in enumerate(command)}


def _resume() -> NoReturn:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with os.fdopen(int(sys.argv[1]), "rb") as file:
        file.seek(0)
        folder, inquiry, serve, lock = pickle.load(file)  # It ends where the guest's bytes start.
        inquiry.hear(file.read(MAX_LOG_BYTES))
    if Path(folder).is_dir():
        os.chdir(folder)
    drafts.take_back(inquiry)
    if lock is not None:
        os.close(lock)
    if stack := inquiry.next_stack():
        serve(stack)
    sys.exit(Status.FAILURE)


def main() -> NoReturn:
    ending.run(_resume)
