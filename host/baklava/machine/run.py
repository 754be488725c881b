"""One run of the machine, from filling its memory to saving its ramdisks."""

import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from baklava import host_files, signals
from baklava.backtraces import Backtraces, contents_of
from baklava.errors import BaklavaError, Status
from baklava.machine import boot, disks, drafts, loading, parcel, passphrases, qemu, saving
from baklava.machine.disk_errors import DiskErrors
from baklava.machine.iso import Iso
from baklava.machine.kernels import Kernel
from baklava.machine.memory import Memory
from baklava.machine.passphrases import Passphrases
from baklava.machine.qemu import Boot, Machine, Settings
from baklava.machine.session import Outcome, Session, Streams
from baklava.stack.inquiry import Inquiry
from baklava.stack.model import Stack
from baklava.stack.reports import disbelief
from baklava.stack.services import with_services

SETTLE_SECONDS = 120


def _recording(
    settings: Settings, memory: Memory, sources: Sequence[Path], servers: Sequence[str] = ()
) -> AbstractContextManager[None]:
    if not settings.tracing:
        return nullcontext()
    from baklava.tracing import recorder  # Here, so that other runs don't load the IDL compiler.

    return recorder.recording(settings.tracing, memory, sources, servers)


def _save(
    saves: Mapping[str, Path],
    memory: Memory,
    outcome: Outcome,
    images: Sequence[Path],
    reserved: Sequence[int],
) -> Outcome:
    """One file's failure doesn't cost the others."""
    aborted = signals.received() == signal.SIGQUIT
    for name, path in saves.items():
        if aborted or not outcome.clean:
            why = "was aborted" if aborted else "did not get to a clean shutdown"
            outcome = outcome.adding(f"{path} was not written, because the run {why}")
            outcome = replace(outcome, status=outcome.status or Status.FAILURE)
            continue
        try:
            sources = [] if path.exists() else images  # An image keeps its mode.
            saving.save(path, partial(memory.dump, name), "--save", sources, reserved)
        except BaklavaError as error:
            outcome = replace(outcome.adding(str(error)), status=Status.FAILURE)
    return outcome


def run_stack(
    stack: Stack,
    settings: Settings,
    streams: Streams,
    commands: Sequence[str] | None = None,
    saves: Mapping[str, Path] | None = None,
    keys: Passphrases | None = None,
    while_up: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Outcome:
    """Boots `stack`, gives `commands` to its shell, and saves ramdisks if it shuts down cleanly.

    If a server's report ends the boot, the stack that it calls for is booted in its place."""
    saving.check_destinations(saves or {})
    while True:
        keys = passphrases.gather(stack, streams.stdin, keys)
        inquiry = Inquiry(stack, may_grow=settings.memory is None)
        with while_up():
            outcome = _boot(inquiry, settings, streams, commands, saves or {}, keys)
        if not (following := _next_stack(inquiry, outcome)):
            return outcome
        stack = replace(following, parcel=stack.parcel)


def settle(stack: Stack) -> Stack:
    """Has the guest check the stack's guesses, as far as it can without a passphrase."""
    settings = Settings(timeout=SETTLE_SECONDS, snapshot=True)
    while (stack.guesses or stack.spare) and not stack.key_files:
        inquiry = Inquiry(stack)
        outcome = _boot(inquiry, settings, Streams(), [], {}, {})
        if outcome.status > Status.FAILURE and inquiry.is_open:
            raise BaklavaError(outcome.problem or "the guest crashed", outcome.status)
        if not (following := _next_stack(inquiry, outcome)):
            break
        stack = following
    return stack


@dataclass
class Interview:
    """Boots stacks that have no app, for their servers' reports."""

    settings: Settings
    streams: Streams
    keys: Passphrases | None = None

    def ask(self, stack: Stack) -> Stack:
        """Gives the stack that its answers call for."""
        self.keys = passphrases.gather(stack, self.streams.stdin, self.keys)
        inquiry = Inquiry(stack)
        outcome = _boot(inquiry, self.settings, self.streams, [], {}, self.keys)
        if following := _next_stack(inquiry, outcome):
            return following
        if outcome.status:
            raise BaklavaError(outcome.problem, outcome.status)
        if inquiry.is_open or not stack.revise:
            raise disbelief("it left a question unanswered")
        return replace(stack.revise(inquiry.report()), boot_memory=stack.boot_memory)


def _next_stack(inquiry: Inquiry, outcome: Outcome) -> Stack | None:
    is_refused = outcome.status == Status.FAILURE and not outcome.clean
    return inquiry.next_stack() if is_refused and not signals.received() else None


def _programs(stack: Stack) -> Iterator[bytes]:
    yield from contents_of(stack.programs)
    if stack.parcel:
        yield from parcel.programs_in(stack.parcel)


def _boot(
    inquiry: Inquiry,
    settings: Settings,
    streams: Streams,
    commands: Sequence[str] | None,
    saves: Mapping[str, Path],
    keys: Passphrases,
) -> Outcome:
    has_keyboard = settings.boot is not Boot.DIRECT or settings.machine is Machine.LEGACY_FREE
    stack = with_services(inquiry.stack.with_growth(), has_keyboard)
    kernel = Kernel.find(settings.kernel)
    capacities = {name: ramdisk.capacity for name, ramdisk in stack.loaded.items()}
    sized = partial(loading.allot_for_stack, stack, kernel, settings, capacities)
    first_input = b""
    images = saving.images_of(stack)
    with ExitStack() as resources:
        stack, locked = drafts.provide(stack, inquiry, resources)
        if settings.boot is Boot.DIRECT:
            memory = resources.enter_context(closing(sized()))
            medium = loading.load_directly(stack, kernel, memory, keys, commands, streams.terminal)
        else:
            iso = Iso(stack, commands, framed=True, terminal=streams.terminal)
            memory = resources.enter_context(closing(sized(iso)))
            medium = boot.from_cd(iso, settings.boot)
            first_input = passphrases.for_console(stack, keys)
        loader = resources.enter_context(medium)
        # Only now, as an image that was just copied may be one of these too.
        devices = resources.enter_context(disks.attach(stack, settings.snapshot, locked))
        reserved = saving.reserve(saves.values(), resources)
        errors = DiskErrors(stack, resources)
        writes = any(not disk.read_only for disk in stack.all_disks.values())
        has_work_to_keep = saves or (writes and not settings.snapshot)
        # The trace is written last, so that a failure to write it cannot cost a ramdisk.
        resources.enter_context(_recording(settings, memory, images, stack.names))
        alarm = resources.enter_context(signals.postponed()) if has_work_to_keep else None
        backtraces = Backtraces(partial(_programs, stack))
        with qemu.start(settings, memory, devices, errors.devices, loader) as process:
            stop_message = kernel.profile.stop_message
            session = Session(process, streams, stop_message, True, alarm, inquiry, backtraces)
            outcome = session.run(settings.timeout, first_input)
        for name, address in zip(capacities, session.ramdisk_addresses, strict=False):
            memory.locate(name, address, capacities[name])
        for name in saves:
            if outcome.clean and stack.ramdisks[name].room is not None:
                memory.note_growth(name)
        outcome = outcome.adding(*errors.causes(session.complaints))
        outcome = _save(saves, memory, outcome, images, reserved)
    if not outcome.status and (number := signals.received()):  # It came after the guest's end.
        return replace(outcome, status=signals.status_of(number))
    return outcome


def run_root_task(program: Path, settings: Settings, streams: Streams) -> Outcome:
    """Boots only the kernel, sigma0 and `program`. A reset or power-off is its success."""
    try:
        host_files.check_program(program)
    except ValueError as error:
        raise BaklavaError(f"--root-task: {error}") from error
    kernel = Kernel.find(settings.kernel)
    with (
        closing(loading.allot(kernel, settings, {})) as memory,
        loading.modules(kernel, [program.read_bytes()], memory) as loader,
        _recording(settings, memory, [program]),
        qemu.start(settings, memory, loader) as process,
    ):
        session = Session(process, streams, kernel.profile.stop_message, framed=False)
        return session.run(settings.timeout)
