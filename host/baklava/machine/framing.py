"""What travels over the guest's one serial port. docs/internals/tasks.md has the format."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

ESCAPE = 0x10
END_OF_INPUT, STOP_REQUEST = b"\x10d", b"\x10s"
INPUT_PORTION = 4096


class Channel(Enum):
    STDOUT = ord("o")
    STDERR = ord("e")
    LOG = ord("l")


@dataclass(frozen=True)
class Output:
    channel: Channel
    data: bytes


@dataclass(frozen=True)
class Listening:
    """The console has started, and would hear a STOP_REQUEST."""


@dataclass(frozen=True)
class InputWanted:
    """The console has room for another INPUT_PORTION of bytes."""


@dataclass(frozen=True)
class End:
    status: int
    clean: bool


@dataclass(frozen=True)
class RamdiskPlaced:
    address: int


Event = Output | Listening | InputWanted | End | RamdiskPlaced

_CODE_LENGTHS = {b"x": 4, b"m": 10}


def encode_input(data: bytes) -> bytes:
    return data.replace(bytes([ESCAPE]), bytes([ESCAPE, ESCAPE]))


class Decoder:
    """Gives the same bytes and events wherever the stream is cut into pieces."""

    def __init__(self) -> None:
        self._channel = Channel.LOG
        self._unfinished = b""

    def feed(self, piece: bytes) -> Iterator[Event]:
        data, position = self._unfinished + piece, 0
        while position < len(data):
            if data[position] != ESCAPE:
                stop = data.find(ESCAPE, position)
                stop = len(data) if stop < 0 else stop
                yield Output(self._channel, data[position:stop])
                position = stop
                continue
            length = _CODE_LENGTHS.get(data[position + 1 : position + 2], 2)
            if position + length > len(data):
                break
            if event := self._escaped(data[position + 1 : position + length]):
                yield event
            position += length
        self._unfinished = data[position:]

    def _escaped(self, code: bytes) -> Event | None:
        if code[0] == ESCAPE:
            return Output(self._channel, code)
        if code[0] == ord("x"):
            return End(status=code[1], clean=code[2] == 1)
        if code[0] == ord("m"):
            return RamdiskPlaced(int.from_bytes(code[1:], "little"))
        if code == b"h":
            return Listening()
        if code == b"r":
            return InputWanted()
        if code in b"oel":
            self._channel = Channel(code[0])
            return None
        return Output(Channel.LOG, bytes([ESCAPE]) + code)  # A kernel's raw output.
