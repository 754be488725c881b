"""What a signal does to the command: it ends it at once, unless there is work to keep first."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from baklava.messages import say

# `timeout` signals its child and then the whole group, so one request can arrive twice.
ECHO_SECONDS = 0.2


class _Signalled(SystemExit):
    """Leaving by an exception ends QEMU and restores the terminal on the way."""


_first: tuple[signal.Signals, float] | None = None
_alarms: list[int] = []


def status_of(number: int) -> int:
    return 128 + number


def received() -> signal.Signals | None:
    return _first[0] if _first else None


def _handle(number: int, _frame: FrameType | None) -> None:
    global _first
    if not _first:
        _first = signal.Signals(number), time.monotonic()
        for alarm in _alarms:
            os.eventfd_write(alarm, 1)
        if _alarms:
            return
    # A hang-up is nobody's impatience: the kernel, the shell and systemd each send one.
    elif number == signal.SIGHUP or time.monotonic() - _first[1] < ECHO_SECONDS:
        return
    raise _Signalled(status_of(number))


def install() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _handle)


@contextmanager
def postponed() -> Iterator[int]:
    """A first signal only makes the descriptor readable, and the caller is to wind up."""
    alarm = os.eventfd(0, os.EFD_CLOEXEC)
    _alarms.append(alarm)
    try:
        yield alarm
    except _Signalled:
        say("abandoned at a second signal; changes that were not yet flushed or saved are lost")
        raise
    finally:
        _alarms.remove(alarm)
        os.close(alarm)
