"""The processes of a mount, and what they cost. They are this process's only descendants."""

import ctypes
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from baklava.sizes import KIB

_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>


def adopt_daemons() -> None:
    """Orphans then become children of this process, not of init."""
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
        raise OSError(ctypes.get_errno(), "prctl")


def _status(pid: int | str) -> list[str]:
    """The fields of /proc/PID/stat from the third: state, parent, and so on."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def descendants() -> list[int]:
    """Those that have not ended."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            state, parent, *_ = _status(folder.name)
            if state != "Z":
                parents[int(folder.name)] = int(parent)
    found = [os.getpid()]
    for ancestor in found:
        found += [pid for pid, parent in parents.items() if parent == ancestor]
    return found[1:]


def peak_bytes(pids: list[int]) -> int:
    """The sum of their peak resident sets, so a shared page counts once for each that used it."""
    texts = "".join(Path(f"/proc/{pid}/status").read_text(errors="replace") for pid in pids)
    return sum(map(int, re.findall(r"^VmHWM:\s+(\d+) kB$", texts, re.MULTILINE))) * KIB


def share_of_a_core(pids: list[int], seconds: float) -> float:
    """What all their threads use, in user and kernel mode, over the next `seconds`."""

    def used() -> float:
        ticks = sum(int(field) for pid in pids for field in _status(pid)[11:13])
        return ticks / os.sysconf("SC_CLK_TCK")

    before, start = used(), time.monotonic()
    time.sleep(seconds)
    return (used() - before) / (time.monotonic() - start)


def await_end(patience: float) -> None:
    """Kills those that are still there after `patience` seconds."""
    deadline = time.monotonic() + patience
    while left := descendants():
        if time.monotonic() > deadline:
            for pid in left:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
    with suppress(ChildProcessError):
        while True:
            os.wait()
