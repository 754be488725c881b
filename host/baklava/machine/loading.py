"""How much memory a stack gets, and how it is put there without a boot loader."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from baklava import locations
from baklava.errors import BaklavaError
from baklava.machine import boot, disks
from baklava.machine.bundle import Bundle, Record
from baklava.machine.iso import Iso
from baklava.machine.kernels import Kernel
from baklava.machine.memory import MAX_LOW_MEMORY, Memory, room_for
from baklava.machine.passphrases import Passphrases
from baklava.machine.qemu import Boot, Settings
from baklava.sizes import MIB, format_size, round_up
from baklava.stack import media
from baklava.stack.model import Stack

FIRMWARE_MEMORY = {Boot.BIOS: 8 * MIB, Boot.UEFI: 72 * MIB}
USUAL_TASKS = 24  # A profile's working memory allows for this many servers and apps.
TASK_MEMORY = 2 * MIB
POOL_END = 256 * MIB  # The loader puts the kernel's pool just below.


def allot(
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
    # With less than this, a server says what it lacks: another keyslot may need less.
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


def _boot_memory(stack: Stack) -> int:
    return max(stack.boot_memory.values(), default=0)


def allot_for_stack(
    stack: Stack,
    kernel: Kernel,
    settings: Settings,
    capacities: Mapping[str, int],
    iso: Iso | None = None,
) -> Memory:
    caches = sum(server.memory for server in stack.servers.values())
    caches += media.MEMORY if stack.recipes else 0
    tasks = len(stack.servers) + len(stack.apps)
    return allot(kernel, settings, capacities, caches, iso, _boot_memory(stack), tasks)


def modules(
    kernel: Kernel, tasks: Sequence[bytes], memory: Memory, derivation: int = 0
) -> AbstractContextManager[disks.Devices]:
    ramdisks = sum(region.size for region in memory.regions.values())
    command_line = kernel.command_line(ramdisks + min(derivation, memory.size))
    if buffer := memory.trace_buffer:
        command_line += f" trace_at={buffer.address // MIB}M trace_size={buffer.size // MIB}M"
    return boot.from_modules([*kernel.modules(), *tasks], command_line)


def load_directly(
    stack: Stack,
    kernel: Kernel,
    memory: Memory,
    keys: Passphrases,
    commands: Sequence[str] | None = None,
    terminal: bool = False,
) -> AbstractContextManager[disks.Devices]:
    """Each region of `memory` goes to the task of its name."""
    places: dict[str, Record] = {
        name: [("memory_address", region.address), ("memory_size", region.size)]
        for name, region in memory.regions.items()
    }
    bundle = Bundle()
    bundle.add_servers(stack, places, keys)
    bundle.add_apps(stack, commands, terminal, places)
    for name, ramdisk in stack.loaded.items():
        if ramdisk.image:
            memory.fill(name, ramdisk.image)
    tasks = [(locations.PROGRAMS / "root").read_bytes(), bundle.archive()]
    return modules(kernel, tasks, memory, _boot_memory(stack))
