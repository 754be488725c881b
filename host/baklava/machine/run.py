"""One run of the machine, from filling its memory to saving its ramdisks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from baklava import host_files, locations
from baklava.errors import BaklavaError
from baklava.machine import disks, qemu, saving
from baklava.machine.bundle import Bundle
from baklava.machine.kernels import Kernel
from baklava.machine.memory import Memory, room_for
from baklava.machine.qemu import Settings
from baklava.machine.session import Outcome, Session, Streams
from baklava.sizes import MIB, format_size
from baklava.stack.model import SHELL, Cache, Stack


def _memory(
    kernel: Kernel, settings: Settings, capacities: Mapping[str, int], caches: int = 0
) -> Memory:
    ramdisks = room_for(capacities)
    fixed = ramdisks + caches + kernel.pool(ramdisks + caches)
    total = settings.memory or fixed + kernel.profile.working_memory
    if total < (least := fixed + kernel.profile.least_memory):
        raise BaklavaError(
            f"--memory: {format_size(total)} is too little; this run needs at least"
            f" {least // MIB}MiB, of which {format_size(ramdisks + caches)} is for ramdisks"
            " and caches"
        )
    if total > (host := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise BaklavaError(
            f"the guest would need {format_size(total)} of memory, ramdisks included, and this"
            f" host has {format_size(host)}"
        )
    return Memory(total - ramdisks, capacities)


def _boot(
    kernel: Kernel,
    tasks: Sequence[bytes],
    memory: Memory,
    settings: Settings,
    streams: Streams,
    devices: disks.Devices,
    framed: bool,
) -> Outcome:
    modules = [*(file.read_bytes() for file in kernel.files), *tasks]
    kernel.check_modules_fit(modules)
    command_line = kernel.command_line(sum(region.size for region in memory.regions.values()))
    with qemu.start(settings, memory, modules, command_line, devices) as process:
        return Session(process, streams, kernel.profile.stop_message, framed).run(settings.timeout)


def run_stack(
    stack: Stack,
    settings: Settings,
    streams: Streams,
    commands: Sequence[str] | None = None,
    saves: Mapping[str, Path] | None = None,
) -> Outcome:
    """Boots `stack`, gives `commands` to its shell, and saves ramdisks if it shuts down cleanly."""
    saves = saves or {}
    if not stack.apps:
        raise BaklavaError('the stack has no app to run; add [app.shell] with program = "shell"')
    if commands is not None and SHELL not in stack.apps:
        raise BaklavaError(f"commands go to the app named '{SHELL}', and the stack has none")
    saving.check_destinations(saves)
    kernel = Kernel.find(settings.kernel)
    capacities = {name: ramdisk.capacity for name, ramdisk in stack.ramdisks.items()}
    caches = sum(cache.size for cache in stack.of_type(Cache).values())
    with (
        disks.attach(stack) as devices,
        closing(_memory(kernel, settings, capacities, caches)) as memory,
    ):
        bundle = Bundle()
        bundle.add_servers(stack, memory.regions)
        bundle.add_apps(stack, commands, streams.terminal)
        for name, ramdisk in stack.ramdisks.items():
            if ramdisk.image:
                memory.fill(name, ramdisk.image)
        tasks = [(locations.PROGRAMS / "root").read_bytes(), bundle.archive()]
        outcome = _boot(kernel, tasks, memory, settings, streams, devices, framed=True)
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
    with closing(_memory(kernel, settings, {})) as memory:
        tasks = [program.read_bytes()]
        return _boot(kernel, tasks, memory, settings, streams, disks.Devices(), framed=False)
