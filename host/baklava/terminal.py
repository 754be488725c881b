"""The user's terminal, while the guest does the echoing and line editing."""

import os
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_INPUT_FLAGS, _LOCAL_FLAGS, _CHARACTERS = 0, 3, 6
_DISABLED = b"\0"


@contextmanager
def raw_input_mode(
    descriptor: int, interrupt_reaches_guest: bool, only_echo: bool = False
) -> Iterator[None]:
    """Passes each key on as typed. Ctrl-\\ stays a signal, as the way out of a hung guest. With
    `only_echo`, the terminal goes on editing lines, unseen."""
    if not os.isatty(descriptor):
        yield
        return
    original = termios.tcgetattr(descriptor)
    raw = termios.tcgetattr(descriptor)
    raw[_LOCAL_FLAGS] &= ~termios.ECHO
    if not only_echo:
        raw[_INPUT_FLAGS] &= ~termios.IXON
        raw[_LOCAL_FLAGS] &= ~(termios.ICANON | termios.IEXTEN)
        raw[_CHARACTERS][termios.VMIN] = 1
        raw[_CHARACTERS][termios.VTIME] = 0
        raw[_CHARACTERS][termios.VSUSP] = _DISABLED
    if interrupt_reaches_guest:
        raw[_CHARACTERS][termios.VINTR] = _DISABLED
    try:
        termios.tcsetattr(descriptor, termios.TCSANOW, raw)
        yield
    finally:
        with suppress(termios.error):  # The terminal may have hung up.
            termios.tcsetattr(descriptor, termios.TCSADRAIN, original)
