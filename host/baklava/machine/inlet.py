"""What goes to the guest's console: no more input than it has room for, so that a request to stop
always gets through, and standard input is left alone until something asks for it."""

import errno
import os

from baklava.machine.framing import END_OF_INPUT, STOP_REQUEST, encode_input

READ_SIZE = 1 << 16


class Inlet:
    def __init__(self, guest: int, stdin: int | None, framed: bool) -> None:
        os.set_blocking(guest, False)
        self._guest = guest
        self._stdin = stdin
        self._was_terminal = stdin is not None and os.isatty(stdin)
        self._framed = framed
        self._ended = False
        self._unsent = b""
        self.first = b""  # Goes before standard input.
        self.room = 0

    @property
    def sinks(self) -> list[int]:
        """When one is writable, call `send`."""
        return [self._guest] if self._unsent else []

    def sources(self, spares_stdin: bool) -> set[int]:
        """Queues what needs no waiting. When one is readable, call `read`."""
        if not self.room or self._unsent or self._ended:
            return set()
        if self.first or self._stdin is None:
            piece, self.first = self.first[: self.room], self.first[self.room :]
            self._queue(piece)
            return set()
        return set() if spares_stdin else {self._stdin}

    def has_hung_up(self) -> bool:
        return self._was_terminal and self._stdin is not None and not os.isatty(self._stdin)

    def read(self, source: int) -> None:
        """Raises OSError, so that an input that fails doesn't look complete."""
        data = os.read(source, min(self.room, READ_SIZE))
        if not data and self.has_hung_up():
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        self._queue(data)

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
