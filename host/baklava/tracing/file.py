"""A trace file: a preamble, a description in JSON, then the kernel's events, oldest first."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import IO, Literal, NamedTuple

from pydantic import BaseModel, PositiveInt, ValidationError

from baklava import host_files
from baklava.errors import BaklavaError

MAGIC = b"BKLVTRC\n"
VERSION = 1
PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, bytes of description, events
EVENT = struct.Struct("<7Q2B6x")  # kernel/core/tracing/trace_buffer.h

# The flags of a message.
CALL, REPLY, ERRAND = 1, 2, 4


class Kind(IntEnum):
    MESSAGE = 1
    FAILURE = 2
    MAP = 3
    GRANT = 4
    UNMAP = 5
    PAGE_FAULT = 6


class Event(NamedTuple):
    """docs/using/tracing.md says what the words hold for each kind."""

    stamp: int
    began: int
    thread: int
    partner: int
    subject: int
    size: int
    detail: int
    kind: int
    flags: int


class Description(BaseModel):
    clock: Literal["time", "instructions"]
    stamp_khz: PositiveInt
    lost: int  # events before the first, for which the buffer had no room
    threads: dict[int, str]  # a task has the ID of its main thread
    servers: list[str]  # those of the stack file
    operations: dict[int, str]  # by label
    errors: dict[int, str]  # by the label of a reply


@dataclass(frozen=True)
class Trace:
    description: Description
    records: bytes | memoryview

    def __len__(self) -> int:
        return len(self.records) // EVENT.size

    def __iter__(self) -> Iterator[Event]:
        return map(Event._make, EVENT.iter_unpack(self.records))

    def write(self, file: IO[bytes]) -> None:
        text = self.description.model_dump_json().encode()
        file.write(PREAMBLE.pack(MAGIC, VERSION, len(text), len(self)) + text)
        file.write(self.records)


def is_trace(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read(path: Path) -> Trace:
    try:
        host_files.check_readable(path)
    except ValueError as error:
        raise BaklavaError(str(error)) from error
    if not is_trace(path):
        raise BaklavaError(f"{path} is not a trace; `baklava run --trace FILE` records one")
    data = memoryview(path.read_bytes())
    if len(data) < PREAMBLE.size:
        raise BaklavaError(f"{path} is cut short: it has only {len(data)} bytes")
    _, version, text_size, count = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise BaklavaError(
            f"{path} is a trace of version {version}, and this baklava reads only up to version"
            f" {VERSION}; use a newer one"
        )
    start = PREAMBLE.size + text_size
    size = start + count * EVENT.size
    if len(data) < size:
        raise BaklavaError(f"{path} is cut short: it has {len(data):,} of its {size:,} bytes")
    if len(data) > size:
        raise BaklavaError(f"{path} is damaged: {len(data) - size:,} bytes follow its last event")
    try:
        description = Description.model_validate_json(bytes(data[PREAMBLE.size : start]))
    except ValidationError as error:
        raise BaklavaError(f"{path} is damaged: its names cannot be read") from error
    kinds = bytes(data[start + 7 * 8 :: EVENT.size])
    if unknown := set(kinds) - set(Kind):
        place = kinds.index(min(unknown)) + 1
        raise BaklavaError(f"{path} is damaged: event {place:,} is of no known kind")
    return Trace(description, data[start:])
