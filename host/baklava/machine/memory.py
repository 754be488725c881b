"""The guest's RAM: one anonymous host file that QEMU maps.

Working memory comes first, and the ramdisks lie behind it, from 4 GiB up in the guest, where no
firmware, loader or kernel puts anything. So the host fills a ramdisk before boot and reads it
after shutdown, and no image passes through a boot module or the serial port. Only when
GRUB boots does the guest place its ramdisks itself, and say where.
"""

import errno
import fcntl
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from baklava.machine.disks import open_locked
from baklava.sizes import GIB, MIB, round_up

HIGH_MEMORY = 4 * GIB
MAX_LOW_MEMORY = 2 * GIB  # What q35 leaves below 4 GiB on a large machine.

# Lets the guest map a ramdisk in few, large pages.
ALIGNMENT = 2 * MIB


@dataclass(frozen=True)
class Region:
    address: int  # in the guest
    offset: int  # in the host file
    size: int


def room_for(capacities: Mapping[str, int]) -> int:
    return sum(round_up(capacity, ALIGNMENT) for capacity in capacities.values())


def copy_sparsely(source: int, start: int, size: int, target: int, target_start: int) -> None:
    """Copies to a target that holds zeros, and leaves the source's holes out."""
    position, end = start, start + size
    while position < end:
        try:
            position = os.lseek(source, position, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # Only a hole is left.
                return
            raise
        stop = min(os.lseek(source, position, os.SEEK_HOLE), end)
        os.lseek(target, target_start + position - start, os.SEEK_SET)
        while position < stop:
            copied = os.sendfile(target, source, position, stop - position)
            if copied == 0:
                raise OSError(errno.EIO, "The file shrank while it was read")
            position += copied


def copy_image(image: Path, size: int, target: int, target_start: int) -> None:
    """Under a reader's lock, since a copy of an image that is being written would be torn."""
    with ExitStack() as files:
        copy_sparsely(open_locked(image, True, files), 0, size, target, target_start)


class Memory:
    def __init__(self, working: int, capacities: Mapping[str, int], trace_size: int = 0) -> None:
        self.size = round_up(working, ALIGNMENT)
        self.low_size = min(self.size, MAX_LOW_MEMORY)
        self.regions: dict[str, Region] = {}
        for name, capacity in capacities.items():
            self.regions[name] = self._append(capacity)
        self.trace_buffer = self._append(trace_size) if trace_size else None
        self.descriptor = os.memfd_create("guest-memory", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(self.descriptor, self.size)
        # Else a subverted QEMU could make whoever else maps the file fault.
        fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)

    def _append(self, size: int) -> Region:
        region = Region(HIGH_MEMORY + self.size - self.low_size, self.size, size)
        self.size += round_up(size, ALIGNMENT)
        return region

    def close(self) -> None:
        os.close(self.descriptor)

    def locate(self, name: str, address: int, size: int) -> None:
        """Notes a ramdisk that the guest has placed itself."""
        offset = address if address < HIGH_MEMORY else address - HIGH_MEMORY + self.low_size
        self.regions[name] = Region(address, offset, size)

    def fill(self, name: str, image: Path) -> None:
        region = self.regions[name]
        copy_image(image, region.size, self.descriptor, region.offset)

    def note_growth(self, name: str) -> None:
        """After the run, for a ramdisk that can grow: its last word says how much of it counts."""
        region = self.regions[name]
        word = os.pread(self.descriptor, 8, region.offset + region.size - 8)
        self.regions[name] = replace(region, size=min(int.from_bytes(word, "little"), region.size))

    def dump(self, name: str, descriptor: int) -> None:
        """Writes a ramdisk to an empty file."""
        region = self.regions[name]
        os.ftruncate(descriptor, region.size)
        copy_sparsely(self.descriptor, region.offset, region.size, descriptor, 0)
