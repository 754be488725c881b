"""The host's side of the trace buffer, whose layout is in kernel/core/tracing/trace_buffer.h.

The buffer is guest RAM that outlives QEMU, so a crash or a time-out loses none of it.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from baklava.machine import saving
from baklava.machine.memory import Memory, Region
from baklava.machine.qemu import Tracing
from baklava.messages import say
from baklava.sizes import MIB, PAGE, format_size, round_up
from baklava.tracing import protocols
from baklava.tracing.file import EVENT, Description, Trace

HEADER = struct.Struct("<4Q")  # kHz of the time stamps, events, bytes of names, rules
RULE = struct.Struct("<3Q")
MAX_RULES = 32
NAME = struct.Struct("<2Q")  # a thread, and the length of the text that follows
EVENTS_OFFSET = MIB


def _names(table: bytes) -> dict[int, str]:
    names = {}
    position = 0
    while position < len(table):
        thread, length = NAME.unpack_from(table, position)
        position += NAME.size
        names[thread] = table[position : position + length].decode(errors="replace")
        position += round_up(length, 8)
    return names


def _collect(
    tracing: Tracing, ram: int, buffer: Region, known: protocols.Protocols, servers: Sequence[str]
) -> Trace | None:
    stamp_khz, count, name_bytes, _ = HEADER.unpack(os.pread(ram, HEADER.size, buffer.offset))
    if not stamp_khz:
        return None
    slots = (buffer.size - EVENTS_OFFSET) // EVENT.size
    records = os.pread(ram, min(count, slots) * EVENT.size, buffer.offset + EVENTS_OFFSET)
    if count >= slots:
        # The kernel may have been stopped while it overwrote the oldest, so that one is dropped.
        oldest = count % slots * EVENT.size
        records = records[oldest + EVENT.size :] + records[:oldest]
    description = Description(
        clock=tracing.clock.value,
        stamp_khz=stamp_khz,
        lost=count - len(records) // EVENT.size,
        threads=_names(os.pread(ram, name_bytes, buffer.offset + PAGE)),
        servers=list(servers),
        operations=known.operations,
        errors=known.errors,
    )
    return Trace(description, records)


def _save(tracing: Tracing, trace: Trace | None, sources: Sequence[Path]) -> None:
    if trace is None:
        say(f"{tracing.path} was not written, because the kernel did not start")
        return

    def write(descriptor: int) -> None:
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            trace.write(file)

    saving.save(tracing.path, write, "--trace", sources)
    if lost := trace.description.lost:
        say(
            f"{tracing.path} has the last {len(trace):,} events, and lost {lost:,} before them;"
            f" --trace-size is {format_size(tracing.size)}"
        )


@contextmanager
def recording(
    tracing: Tracing, memory: Memory, sources: Sequence[Path], servers: Sequence[str]
) -> Iterator[None]:
    """Goes around QEMU's life, and writes the file however that ends."""
    buffer = memory.trace_buffer
    assert buffer
    known = protocols.load()
    assert len(known.size_rules) <= MAX_RULES
    rules = b"".join(RULE.pack(*rule) for rule in known.size_rules)
    os.pwrite(memory.descriptor, HEADER.pack(0, 0, 0, len(known.size_rules)) + rules, buffer.offset)
    try:
        yield
    finally:
        _save(tracing, _collect(tracing, memory.descriptor, buffer, known, servers), sources)
