"""Carries bytes between the user and the guest's serial port until the run ends."""

import io
import math
import os
import select
import time
from dataclasses import dataclass, field
from typing import IO

from baklava.errors import BaklavaError, Status
from baklava.machine.framing import (
    END_OF_INPUT,
    Channel,
    Decoder,
    End,
    InputWanted,
    Output,
    RamdiskPlaced,
)
from baklava.machine.qemu import Process

READ_SIZE = 1 << 16
LOG_TAIL_BYTES = 2000

# QEMU writes a byte at a time. A pause this long lets them gather, and saves a wake-up for each.
GATHER_SECONDS = 0.001

# A bare root task cannot say that it is ready, and setting up a serial port drops what has
# arrived. So its input waits until it has been silent for this long.
SETTLE_SECONDS = 1.0


@dataclass(frozen=True)
class Streams:
    stdout: IO[bytes] = field(default_factory=io.BytesIO)
    stderr: IO[bytes] = field(default_factory=io.BytesIO)
    log: IO[bytes] | None = None  # Boot messages, and QEMU's own.
    stdin: int | None = None  # A descriptor; None is an empty input.

    @property
    def terminal(self) -> bool:
        return self.stdin is not None and os.isatty(self.stdin)


@dataclass(frozen=True)
class Outcome:
    status: Status
    clean: bool = False  # Every server stopped in good order, so the ramdisks are worth saving.
    problem: str = ""  # What went wrong, where the guest could not say it.


def _write(stream: IO[bytes] | None, data: bytes) -> None:
    if stream:
        stream.write(data)
        stream.flush()


class Session:
    def __init__(self, qemu: Process, streams: Streams, stop_message: str, framed: bool) -> None:
        assert qemu.stdin
        assert qemu.stdout
        assert qemu.stderr
        self._qemu = qemu
        self._to_guest = qemu.stdin.fileno()
        self._from_guest = qemu.stdout.fileno()
        self._from_qemu = qemu.stderr.fileno()
        os.set_blocking(self._to_guest, False)
        self._streams = streams
        self._stop_message = stop_message.encode()
        self._decoder = Decoder() if framed else None
        self._sources = {self._from_guest, self._from_qemu}
        self._input_open = False
        self._first_input = b""
        self._unsent = b""
        self._log_tail = b""
        self._complaints = b""
        self.ramdisk_addresses: list[int] = []  # Of those that the guest placed, in order.

    def run(self, timeout: float | None, first_input: bytes = b"") -> Outcome:
        self._first_input = first_input
        last_output = time.monotonic()
        deadline = last_output + (timeout or math.inf)
        while self._sources & {self._from_guest, self._from_qemu}:
            now = time.monotonic()
            if now >= deadline:
                return self._crash(f"timed out after {timeout:g} s")
            if not self._decoder and now - last_output >= SETTLE_SECONDS:
                self._open_input()
            sources = self._sources - ({self._streams.stdin} if self._unsent else set())
            sinks = [self._to_guest] if self._unsent else []
            ready, writable, _ = select.select(sources, sinks, [], min(deadline - now, 0.25))
            if writable:
                self._send()
            for source in ready:
                data = os.read(source, READ_SIZE)
                if not data:
                    self._sources.remove(source)
                if source == self._from_qemu:
                    self._complaints += data
                    _write(self._streams.log, data)
                elif source != self._from_guest:
                    self._take_input(data)
                elif outcome := self._take_output(data):
                    return outcome
                else:
                    last_output = time.monotonic()
                    time.sleep(GATHER_SECONDS)
        return self._after_qemu_ended()

    def _open_input(self) -> None:
        if self._input_open:
            return
        self._input_open = True
        if self._streams.stdin is None:
            self._take_input(b"")
        else:
            self._sources.add(self._streams.stdin)
        self._unsent = self._first_input + self._unsent

    def _take_input(self, data: bytes) -> None:
        if self._decoder and END_OF_INPUT in data and not self._streams.terminal:
            raise BaklavaError(
                "standard input holds the byte 0x04, which the guest's console would take for its"
                " end; put binary data in an image instead"
            )
        self._unsent = data or (END_OF_INPUT if self._decoder else b"")

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._to_guest, self._unsent) :]
        except BrokenPipeError:  # QEMU has ended, and its output will tell why.
            self._unsent = b""

    def _take_output(self, data: bytes) -> Outcome | None:
        if not self._decoder:
            _write(self._streams.stdout, data)
            return self._watch_log(data)
        for event in self._decoder.feed(data):
            match event:
                case Output(Channel.STDOUT, text):
                    _write(self._streams.stdout, text)
                case Output(Channel.STDERR, text):
                    _write(self._streams.stderr, text)
                case Output(_, text):
                    _write(self._streams.log, text)
                    if outcome := self._watch_log(text):
                        return outcome
                case InputWanted():
                    self._open_input()
                case RamdiskPlaced(address):
                    self.ramdisk_addresses.append(address)
                case End(status, clean):
                    known = status in (Status.SUCCESS, Status.FAILURE)
                    return Outcome(Status(status) if known else Status.CRASH, clean)
        return None

    def _watch_log(self, text: bytes) -> Outcome | None:
        log = self._log_tail + text
        self._log_tail = log[-LOG_TAIL_BYTES:]
        if b"\n" in log.partition(self._stop_message)[2]:
            return self._crash("the kernel stopped")
        return None

    def _after_qemu_ended(self) -> Outcome:
        if code := self._qemu.wait():
            reason = self._complaints.decode(errors="replace").strip()
            ending = f"was ended by signal {-code}" if code < 0 else "failed"
            return Outcome(Status.CRASH, problem=f"QEMU {ending}\n{reason}".strip())
        if self._decoder:
            return self._crash("the machine stopped without shutting down")
        return Outcome(Status.SUCCESS)

    def _crash(self, problem: str) -> Outcome:
        already_shown = self._streams.log or not self._decoder
        lines = [] if already_shown else self._log_tail.decode(errors="replace").splitlines()
        last = [f"  {line}" for line in lines if line.strip()][-5:]
        heading = f"{problem}; the last messages were:" if last else problem
        return Outcome(Status.CRASH, problem="\n".join([heading, *last]))
