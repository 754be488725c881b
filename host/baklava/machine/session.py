"""Carries bytes between the user and the guest's serial port until the run ends.

A signal, a time-out or a stream that fails *interrupts* the run. Where there are changes to keep,
the guest is asked to stop, and the session goes on until it has.
"""

import errno
import io
import math
import os
import select
import signal
import time
from dataclasses import dataclass, field, replace
from typing import IO

from baklava import signals
from baklava.backtraces import Backtraces
from baklava.errors import Status
from baklava.machine import disk_errors, outlet
from baklava.machine.framing import (
    INPUT_PORTION,
    Channel,
    Decoder,
    End,
    InputWanted,
    Listening,
    Output,
    RamdiskPlaced,
)
from baklava.machine.inlet import READ_SIZE, Inlet
from baklava.machine.qemu import Process
from baklava.stack.inquiry import Inquiry

LOG_TAIL_BYTES = 2000

# QEMU writes a byte at a time. A pause this long lets them gather, and saves a wake-up for each.
GATHER_SECONDS = 0.001

# A bare root task cannot say that it is ready, and setting up a serial port drops what has
# arrived. So its input waits until it has been silent for this long.
SETTLE_SECONDS = 1.0

# How long after its time-out a guest may take to stop.
GRACE_SECONDS = 10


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
    status: int  # A Status, or 128 and a signal's number.
    clean: bool = False  # Every server stopped in good order, so the ramdisks are worth saving.
    problem: str = ""  # What went wrong, where the guest could not say it.

    def adding(self, *problems: str) -> "Outcome":
        return replace(self, problem="\n".join([self.problem, *problems]).strip())


class Session:
    def __init__(
        self,
        qemu: Process,
        streams: Streams,
        stop_message: str,
        framed: bool,
        alarm: int | None = None,
        inquiry: Inquiry | None = None,
        backtraces: Backtraces | None = None,
    ) -> None:
        """`alarm` is from signals.postponed. Without one, there are no changes to keep."""
        assert qemu.stdin
        assert qemu.stdout
        assert qemu.stderr
        self._qemu = qemu
        self._inlet = Inlet(qemu.stdin.fileno(), streams.stdin, framed)
        self._from_guest = qemu.stdout.fileno()
        self._from_qemu = qemu.stderr.fileno()
        self._streams = streams
        self._stop_message = stop_message.encode()
        self._decoder = Decoder() if framed else None
        self._alarm = alarm
        self._inquiry = inquiry
        self._backtraces = backtraces
        self._sources = {self._from_guest, self._from_qemu}
        self._deadline = math.inf
        self._interruption: Outcome | None = None
        self._would_hear_stop = False
        self._log_tail = b""
        self.complaints = ""  # QEMU's own.
        self.ramdisk_addresses: list[int] = []  # Of those that the guest placed, in order.

    def run(self, timeout: float | None, first_input: bytes = b"") -> Outcome:
        self._inlet.first = first_input
        self._deadline = time.monotonic() + (timeout or math.inf)
        outcome, cause = self._carry(timeout, first_input), self._interruption
        if not cause:
            return outcome
        # What the guest lost outweighs why it was stopped, since scripts excuse a closed pipe.
        status = cause.status if cause.status == Status.CRASH else outcome.status or cause.status
        return Outcome(status, outcome.clean, cause.problem).adding(outcome.problem)

    def _carry(self, timeout: float | None, first_input: bytes) -> Outcome:
        last_output = time.monotonic()
        while self._sources:
            now = time.monotonic()
            if now >= self._deadline:
                self._interrupt(self._crash(f"timed out after {timeout:g} s"))
            if self._interruption and self._alarm is None:
                return Outcome(Status.SUCCESS)
            if now >= self._deadline + GRACE_SECONDS:
                problem = f"the guest did not stop in another {GRACE_SECONDS} s"
                return Outcome(Status.CRASH, problem=f"{problem}; unflushed changes are lost")
            if not self._decoder and now - last_output >= SETTLE_SECONDS:
                self._inlet.room = READ_SIZE
            sources = self._sources | ({self._alarm} if self._alarm else set())
            if not self._interruption:
                # A server that reads its passphrase must not draw in what the next boot needs.
                may_repeat = bool(first_input and self._inquiry and self._inquiry.is_open)
                sources |= self._inlet.sources(spares_stdin=may_repeat)
            elif self._would_hear_stop:
                self._inlet.request_stop()
                self._would_hear_stop = False
            wait = min(self._deadline - now, 0.25) if now < self._deadline else 0.25
            ready, writable, _ = select.select(sources, self._inlet.sinks, [], wait)
            if writable:
                self._inlet.send()
            for source in sorted(ready, key=self._from_qemu.__ne__):  # A complaint goes first.
                if source == self._alarm:
                    self._take_signal()
                elif source not in self._sources:
                    self._take_input(source)
                elif not (data := os.read(source, READ_SIZE)):
                    self._sources.remove(source)
                elif source == self._from_qemu:
                    self.complaints += data.decode(errors="replace")
                    self._write(self._streams.log, data)
                    if hidden := disk_errors.hidden_from_guest(self.complaints[-2 * READ_SIZE :]):
                        return Outcome(Status.CRASH, problem=hidden)
                elif outcome := self._take_output(data):
                    return outcome
                else:
                    last_output = time.monotonic()
                    time.sleep(GATHER_SECONDS)
        return self._after_qemu_ended()

    def _interrupt(self, cause: Outcome) -> None:
        self._interruption = self._interruption or cause

    def _take_signal(self) -> None:
        assert self._alarm is not None
        os.eventfd_read(self._alarm)
        number = signals.received()
        assert number
        self._interrupt(Outcome(signals.status_of(number)))
        notice = f"baklava: stopping cleanly at {number.name}; a second signal abandons the run\n"
        self._write(self._streams.stderr, notice.encode())

    def _stream_failed(self, name: str, error: OSError) -> None:
        if number := signals.received():
            self._interrupt(Outcome(signals.status_of(number)))
        elif self._inlet.has_hung_up():
            self._interrupt(Outcome(signals.status_of(signal.SIGHUP)))
        elif error.errno == errno.EPIPE:
            self._interrupt(Outcome(signals.status_of(signal.SIGPIPE)))
        elif time.monotonic() < self._deadline:
            self._interrupt(Outcome(Status.FAILURE, problem=f"{name}: {error.strerror}"))
        else:
            self._interrupt(Outcome(Status.CRASH, problem=f"timed out; {name}: {error.strerror}"))

    def _is_ending(self) -> bool:
        return bool(self._interruption or signals.received() or time.monotonic() >= self._deadline)

    def _write(self, stream: IO[bytes] | None, data: bytes) -> None:
        try:
            if stream:
                outlet.write(stream, data, self._is_ending)
        except OSError as error:
            is_output = stream is self._streams.stdout
            self._stream_failed("standard output" if is_output else "standard error", error)

    def _take_input(self, source: int) -> None:
        try:
            self._inlet.read(source)
        except OSError as error:
            self._stream_failed("standard input", error)

    def _take_output(self, data: bytes) -> Outcome | None:
        if not self._decoder:
            self._write(self._streams.stdout, data)
            return self._watch_log(data)
        for event in self._decoder.feed(data):
            match event:
                case Output(Channel.STDOUT, text):
                    self._write(self._streams.stdout, text)
                case Output(Channel.STDERR, text):
                    self._write(self._streams.stderr, text)
                case Output(_, text):
                    self._write(self._streams.log, text)
                    if self._backtraces and (backtrace := self._backtraces.hear(text)):
                        self._write(self._streams.stderr, backtrace)
                    if self._inquiry:
                        self._inquiry.hear(text)
                    if outcome := self._watch_log(text):
                        return outcome
                case Listening():
                    self._would_hear_stop = True
                case InputWanted():
                    self._inlet.room += INPUT_PORTION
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
            reason = self.complaints.strip()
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
