"""The command's own words, which go to stderr so that stdout is the guest's alone."""

import os
import sys

any_lost = False


def discard_writes(descriptor: int) -> None:
    """Later writes neither fail nor wait, not even Python's own flush at exit."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, descriptor)
    os.close(nowhere)


def say(message: str) -> None:
    """Never fails, since the work may have yet to be saved."""
    global any_lost
    try:
        for line in message.splitlines():
            print(f"baklava: {line}", file=sys.stderr, flush=True)
    except OSError:
        any_lost = True
        discard_writes(sys.stderr.fileno())
