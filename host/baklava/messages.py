"""The command's own words, which go to stderr so that stdout is the guest's alone."""

import os
import shlex
import sys
from pathlib import Path

any_lost = False


def discard_writes(descriptor: int) -> None:
    """Later writes neither fail nor wait, not even Python's own flush at exit."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, descriptor)
    os.close(nowhere)


def printable(text: str) -> str:
    """For text from an image or a guest, which must not steer the user's terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def quoted(word: str) -> str:
    """For a command that the user is to paste into a shell."""
    if word.isprintable():
        return shlex.quote(word)
    plain = frozenset(range(0x20, 0x7F)) - set(b"'\\")
    data = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(each) if each in plain else f"\\{each:03o}" for each in data) + "'"


def quoted_path(path: Path) -> str:
    """No program takes it for an option, and QEMU's not for a protocol."""
    first = "".join(path.parts[:1])
    return quoted(f"./{path}" if first.startswith("-") or ":" in first else str(path))


def say(message: str) -> None:
    """Never fails, since the work may have yet to be saved."""
    global any_lost
    try:
        for line in message.splitlines():
            print(f"baklava: {line}", file=sys.stderr, flush=True)
    except OSError:
        any_lost = True
        discard_writes(sys.stderr.fileno())
