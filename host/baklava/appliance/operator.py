"""Gives a format its own commands through a proxy: see host/proxy/operators.h and idl/calls.idl."""

import errno
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from baklava.errors import BaklavaError, Status
from baklava.messages import printable
from baklava.sizes import MIB, format_size
from baklava.stack.reports import disbelief

MAX_WORDS = 8192
MAX_DATA = 65536

_REQUEST, _REPLY = struct.Struct("QQII"), struct.Struct("QQQ")
_CARRIES_OUT, _NEEDS_DIRTY_PAGES, _CHANGES_FILES = 1, 2, 4
_LEAST_PART = 1024  # What an empty one counts as, so that they too come to an end.

Words = Sequence[str | bytes]


class Outcome(IntEnum):
    DONE = 0
    FAILED = 1
    MISUSED = 2
    CHANGES = 3
    CHANGES_FILES = 4


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    text: bytes


class Refused(BaklavaError):
    """`errno` is 0 if the format has only answered in words."""

    def __init__(self, text: bytes, status: int = Status.FAILURE, number: int = 0) -> None:
        lines = text.decode(errors="backslashreplace").split("\n")
        message = "\n".join(printable(line) for line in lines if line)
        super().__init__(message or os.strerror(number or errno.EIO), status)
        self.errno = number


class Operator:
    def __init__(
        self,
        connection: socket.socket,
        title: str,
        *,
        is_mounted: bool,
        is_encrypted: bool,
        read_only: bool,
        directory: Sequence[str] = (),
    ) -> None:
        """The commands go to the directory with those names, from the top of the stack."""
        self.is_mounted, self.is_encrypted = is_mounted, is_encrypted
        self._connection, self._title, self._read_only = connection, title, read_only
        self._path = os.fsencode("/".join(directory))
        self._is_first = True

    def _call(
        self, flags: int, words: Words, position: int = 0, data: bytes = b""
    ) -> tuple[int, int, int, bytes]:
        """Gives an errno value or 0, the outcome, the next position, and the answer."""
        packed = b"".join(os.fsencode(word) + b"\0" for word in words)
        if len(packed) > MAX_WORDS:
            raise BaklavaError(f"a command has at most {MAX_WORDS} bytes")
        flags |= _NEEDS_DIRTY_PAGES * self._is_first
        self._is_first = False
        header = _REQUEST.pack(flags, position, len(self._path), len(packed))
        try:
            self._connection.sendmsg([header, self._path, packed, data], [], socket.MSG_NOSIGNAL)
            reply = self._connection.recv(_REPLY.size + MAX_DATA)
        except ConnectionError:
            reply = b""
        if not reply:
            raise BaklavaError(f"{self._title}: its proxy has ended", Status.FAILURE)
        error, outcome, following = _REPLY.unpack_from(reply)
        if error in (errno.ENOTSUP, errno.EXDEV) and not flags & _CARRIES_OUT:
            raise BaklavaError(f"{self._title}: not the top of a volume that has branches")
        return error, outcome, following, reply[_REPLY.size :]

    def pages(self, words: Words) -> Iterator[tuple[Outcome, bytes]]:
        """A guest that lies can go on for ever."""
        position = 0
        while True:
            error, outcome, position, part = self._call(0, words, position)
            if error:
                raise Refused(os.fsencode(f"{self._title}: {os.strerror(error)}"), number=error)
            if outcome > max(Outcome):
                raise disbelief("a command has an impossible outcome")
            yield Outcome(outcome), part
            if not position:
                return

    def inquire(self, words: Words, limit: int = 64 * MIB) -> Answer:
        """If the outcome changes along the way, only what follows counts."""
        last, parts, room = Outcome.DONE, list[bytes](), limit
        for outcome, part in self.pages(words):
            if outcome is not last:
                last, parts = outcome, []
            parts.append(part)
            if (room := room - max(len(part), _LEAST_PART)) < 0:
                message = f"{self._title}: the answer is longer than {format_size(limit)}"
                raise BaklavaError(message, Status.FAILURE)
        return Answer(last, b"".join(parts))

    def ask(self, words: Words) -> bytes:
        """For a command that must be done by inquiring."""
        answer = self.inquire(words)
        if answer.outcome is not Outcome.DONE:
            raise Refused(answer.text)
        return answer.text

    def carry_out(self, words: Words, data: bytes = b"", changes_files: bool = False) -> None:
        """One with `data` is taken to read no file, so it waits for no mapping's pages."""
        assert len(data) <= MAX_DATA
        if self._read_only:
            why = f"{self._title}: {os.strerror(errno.EROFS)}"
            raise Refused(os.fsencode(why), number=errno.EROFS)
        flags = _CARRIES_OUT | _CHANGES_FILES * changes_files
        flags |= 0 if data else _NEEDS_DIRTY_PAGES
        if error := self._call(flags, words, data=data)[0]:
            why = f"{self._title}: {os.strerror(error)}"
            told = self.inquire([], MIB)
            status = Status.USAGE if told.outcome is Outcome.MISUSED else Status.FAILURE
            raise Refused(told.text or os.fsencode(why), status, error)
