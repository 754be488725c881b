"""One run of the machine, from filling its memory to saving its ramdisks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path

from baklava import host_files, locations
from baklava.errors import BaklavaError
from baklava.machine import boot, disks, passphrases, qemu, saving
from baklava.machine.bundle import Bundle, Record
from baklava.machine.iso import Iso
from baklava.machine.kernels import Kernel
from baklava.machine.memory import MAX_LOW_MEMORY, Memory, room_for
from baklava.machine.passphrases import Passphrases
from baklava.machine.qemu import Boot, Settings
from baklava.machine.session import Outcome, Session, Streams
from baklava.sizes import MIB, format_size, round_up
from baklava.stack.luks import derivation_memory
from baklava.stack.model import Cache, Stack

FIRMWARE_MEMORY = {Boot.BIOS: 8 * MIB, Boot.UEFI: 72 * MIB}
USUAL_TASKS = 24  # A profile's working memory allows for this many servers and apps.
TASK_MEMORY = 2 * MIB
POOL_END = 256 * MIB  # The loader puts the kernel's pool just below.


def _memory(
    kernel: Kernel,
    settings: Settings,
    capacities: Mapping[str, int],
    caches: int = 0,
    iso: Iso | None = None,
    derivation: int = 0,
    tasks: int = 0,
) -> Memory:
    ramdisks = room_for(capacities)
    fixed = ramdisks + caches + kernel.pool(ramdisks + caches)
    # With less than this, crypt says what it lacks: another keyslot may need less.
    working = kernel.profile.working_memory + derivation + kernel.pool(derivation) - kernel.pool(0)
    fixed += max(0, tasks - USUAL_TASKS) * TASK_MEMORY
    if iso:
        fixed += iso.carried + FIRMWARE_MEMORY[settings.boot]
        # Each must be in one piece, and the kernel's pool and the hole below 4 GiB divide the RAM.
        working += POOL_END if fixed < MAX_LOW_MEMORY - POOL_END - working else MAX_LOW_MEMORY
    total = settings.memory or fixed + working
    if total < (least := fixed + kernel.profile.least_memory):
        raise BaklavaError(
            f"--memory: {format_size(total)} is too little; this run needs at least"
            f" {round_up(least, MIB) // MIB}MiB, of which {format_size(ramdisks + caches)} is"
            " for ramdisks and caches"
        )
    if total > (host := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise BaklavaError(
            f"the guest would need {format_size(total)} of memory, ramdisks included, and this"
            f" host has {format_size(host)}"
        )
    if iso:
        return Memory(total, {})
    # The trace buffer, and the pool's share of it, come on top: tracing takes nothing from tasks.
    traced = settings.tracing.size if settings.tracing else 0
    share = traced // kernel.profile.ramdisk_bytes_per_pool_byte
    return Memory(total - ramdisks + share, capacities, traced)


def _recording(
    settings: Settings, memory: Memory, servers: Sequence[str] = ()
) -> AbstractContextManager[None]:
    if not settings.tracing:
        return nullcontext()
    from baklava.tracing import recorder  # Here, so that other runs don't load the IDL compiler.

    return recorder.recording(settings.tracing, memory, servers)


def _modules(
    kernel: Kernel, tasks: Sequence[bytes], memory: Memory, derivation: int = 0
) -> AbstractContextManager[disks.Devices]:
    modules = [*(file.read_bytes() for file in kernel.files), *tasks]
    kernel.check_modules_fit(modules)
    ramdisks = sum(region.size for region in memory.regions.values())
    command_line = kernel.command_line(ramdisks + min(derivation, memory.size))
    if buffer := memory.trace_buffer:
        command_line += f" trace_at={buffer.address // MIB}M trace_size={buffer.size // MIB}M"
    return boot.from_modules(modules, command_line)


def _load_directly(
    stack: Stack,
    kernel: Kernel,
    memory: Memory,
    commands: Sequence[str] | None,
    terminal: bool,
    keys: Passphrases,
) -> AbstractContextManager[disks.Devices]:
    places: dict[str, Record] = {
        name: [("memory_address", region.address), ("memory_size", region.size)]
        for name, region in memory.regions.items()
    }
    bundle = Bundle()
    bundle.add_servers(stack, places, keys)
    bundle.add_apps(stack, commands, terminal)
    for name, ramdisk in stack.ramdisks.items():
        if ramdisk.image:
            memory.fill(name, ramdisk.image)
    tasks = [(locations.PROGRAMS / "root").read_bytes(), bundle.archive()]
    return _modules(kernel, tasks, memory, derivation_memory(stack))


def run_stack(
    stack: Stack,
    settings: Settings,
    streams: Streams,
    commands: Sequence[str] | None = None,
    saves: Mapping[str, Path] | None = None,
    keys: Passphrases | None = None,
) -> Outcome:
    """Boots `stack`, gives `commands` to its shell, and saves ramdisks if it shuts down cleanly."""
    saves = saves or {}
    saving.check_destinations(saves)
    kernel = Kernel.find(settings.kernel)
    capacities = {name: ramdisk.capacity for name, ramdisk in stack.ramdisks.items()}
    caches = sum(cache.size for cache in stack.of_type(Cache).values())
    keys = keys or passphrases.gather(stack, streams.stdin)
    sized = partial(
        _memory,
        kernel,
        settings,
        capacities,
        caches,
        derivation=derivation_memory(stack),
        tasks=len(stack.servers) + len(stack.apps),
    )
    first_input = b""
    with ExitStack() as resources:
        devices = resources.enter_context(disks.attach(stack, settings.snapshot))
        if settings.boot is Boot.DIRECT:
            memory = resources.enter_context(closing(sized()))
            medium = _load_directly(stack, kernel, memory, commands, streams.terminal, keys)
        else:
            iso = Iso(stack, commands, framed=True, terminal=streams.terminal)
            memory = resources.enter_context(closing(sized(iso)))
            medium = boot.from_cd(iso, settings.boot)
            first_input = passphrases.for_console(keys)
        # The trace is written last, so that a failure to write it cannot cost a ramdisk.
        resources.enter_context(_recording(settings, memory, list(stack.servers)))
        with medium as loader, qemu.start(settings, memory, devices, loader) as process:
            session = Session(process, streams, kernel.profile.stop_message, framed=True)
            outcome = session.run(settings.timeout, first_input)
        for name, address in zip(capacities, session.ramdisk_addresses, strict=False):
            memory.locate(name, address, capacities[name])
        if outcome.clean:
            for name, path in saves.items():
                saving.save(path, partial(memory.dump, name))
        return outcome


def run_root_task(program: Path, settings: Settings, streams: Streams) -> Outcome:
    """Boots only the kernel, sigma0 and `program`. A reset or power-off is its success."""
    try:
        host_files.check_program(program)
    except ValueError as error:
        raise BaklavaError(f"--root-task: {error}") from error
    kernel = Kernel.find(settings.kernel)
    with (
        closing(_memory(kernel, settings, {})) as memory,
        _modules(kernel, [program.read_bytes()], memory) as loader,
        _recording(settings, memory),
        qemu.start(settings, memory, loader) as process,
    ):
        session = Session(process, streams, kernel.profile.stop_message, framed=False)
        return session.run(settings.timeout)
