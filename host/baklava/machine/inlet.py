"""What goes to the guest's console: no more input than it has room for, so that a request to stop
always gets through, and standard input is left alone until something asks for it.

What is typed at a terminal waits here instead, so that a Ctrl-C behind it is seen."""

import errno
import os
import termios

from baklava.machine.framing import END_OF_INPUT, STOP_REQUEST, encode_input

READ_SIZE = 1 << 16
MAX_TYPED_AHEAD = 1 << 24
INTERRUPT_KEY = b"\x03"


def _is_raw(terminal: int) -> bool:
    try:
        return not termios.tcgetattr(terminal)[3] & termios.ICANON
    except termios.error:  # It has hung up.
        return False


class Inlet:
    def __init__(self, guest: int, stdin: int | None, framed: bool) -> None:
        os.set_blocking(guest, False)
        self._guest = guest
        self._stdin = stdin
        self._was_terminal = stdin is not None and os.isatty(stdin)
        self._framed = framed
        self._ended = False
        self._reads_ahead = False
        self._typed = bytearray()
        self._typing_ended = False
        self._unsent = b""
        self.first = b""  # Goes before standard input.
        self.room = 0

    @property
    def sinks(self) -> list[int]:
        """When one is writable, call `send`."""
        return [self._guest] if self._unsent else []

    def sources(self, spares_stdin: bool) -> set[int]:
        """Queues what needs no waiting. When one is readable, call `read`."""
        has_room = self.room > 0 and not self._unsent and not self._ended
        if has_room and (self.first or self._stdin is None):
            piece, self.first = self.first[: self.room], self.first[self.room :]
            self._queue(piece)
            return set()
        if has_room and (self._typed or self._typing_ended):
            piece = bytes(self._typed[: self.room])
            del self._typed[: self.room]
            self._queue(piece)
            return set()
        if self._stdin is None or spares_stdin or self._typing_ended:
            return set()
        may_read_ahead = self._reads_ahead and len(self._typed) < MAX_TYPED_AHEAD
        return {self._stdin} if has_room or may_read_ahead else set()

    def has_hung_up(self) -> bool:
        return self._was_terminal and self._stdin is not None and not os.isatty(self._stdin)

    def read(self, source: int) -> None:
        """Raises OSError, so that an input that fails doesn't look complete."""
        self._reads_ahead = self._was_terminal and self._framed and _is_raw(source)
        is_ahead = self._reads_ahead or self.room <= 0 or self._typed
        data = os.read(source, READ_SIZE if is_ahead else min(self.room, READ_SIZE))
        if not data and self.has_hung_up():
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        if not is_ahead:
            self._queue(data)
            return
        self._typed += data
        self._typing_ended = not data
        # Ctrl-C drops what was typed before it, and so needs no room of its own.
        if INTERRUPT_KEY in data and (at := self._typed.rfind(INTERRUPT_KEY)) >= self.room:
            del self._typed[: at + 1]
            self._queue(INTERRUPT_KEY)

    def request_stop(self) -> None:
        self._unsent += STOP_REQUEST

    def send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._guest, self._unsent) :]
        except BrokenPipeError:  # QEMU has ended, and its output will tell why.
            self._unsent = b""

    def _queue(self, data: bytes) -> None:
        self.room -= len(data)
        self._ended = not data
        self._unsent += (encode_input(data) or END_OF_INPUT) if self._framed else data
