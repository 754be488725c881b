"""The host files behind a stack's disks, and the devices that QEMU shows them as."""

import errno
import fcntl
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.host_files import when_released
from baklava.machine import locks
from baklava.sizes import MIB, round_up
from baklava.stack.model import Bus, Disk, Stack

_BLKROGET, _BLKSSZGET = 0x125E, 0x1268
_LARGEST_CARD = 1 << 41


@dataclass
class Devices:
    arguments: list[str] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)


def _ask_device(descriptor: int, request: int) -> int:
    return int.from_bytes(fcntl.ioctl(descriptor, request, bytes(4)), sys.byteorder)


def sector_size_of(device: int) -> int:
    return _ask_device(device, _BLKSSZGET)


def _try_to_open(image: Path, read_only: bool, claim: bool) -> int:
    # Linux refuses an exclusive open of a device that is mounted, or has a mounted partition.
    is_device = image.is_block_device()
    writing = os.O_RDWR | (os.O_EXCL if is_device and claim else 0)
    descriptor = os.open(image, os.O_RDONLY if read_only else writing)
    try:
        locks.take(descriptor, read_only)
        if not os.path.samestat(os.fstat(descriptor), image.stat()):  # A --save has just ended.
            raise OSError(errno.EWOULDBLOCK, os.strerror(errno.EWOULDBLOCK))
        # Some write-protected devices open for writing, and then fail each write.
        if is_device and not read_only and _ask_device(descriptor, _BLKROGET):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def open_locked(image: Path, read_only: bool, files: ExitStack, claim: bool = True) -> int:
    """Locks the file, since two stacks that each cache one volume would ruin it."""
    try:
        descriptor = when_released(lambda: _try_to_open(image, read_only, claim))
    except OSError as error:
        if error.errno == errno.EWOULDBLOCK:
            raise BaklavaError(f"{image} is in use; only readers can share a disk") from error
        hint = "" if read_only else "; --read-only and --transient need no right to write"
        hint = "; is it mounted?" if error.errno == errno.EBUSY else hint
        raise BaklavaError(f"{image}: {error.strerror}{hint}") from error
    files.callback(os.close, descriptor)
    return descriptor


def drive_name(disk: Disk) -> str:
    return f"{disk.bus}{disk.index}"


def _device_size(disk: Disk, image: int) -> int | None:
    """In bytes, if the device must be longer than its file."""
    size = os.lseek(image, 0, os.SEEK_END)
    if disk.grows:
        host = os.fstatvfs(image)
        free = host.f_bavail * host.f_frsize
        # The host's bookkeeping needs some of it. Past this the guest knows that space is lacking.
        longer = round_up(size + free - free // 64 + 1, 4096)
    else:
        longer = size
    if disk.bus is Bus.SD:  # QEMU's cards come in powers of two.
        if not 0 < size <= _LARGEST_CARD and not disk.grows:
            raise BaklavaError(f"{disk.image}: an SD card holds from 1 byte to 2 TiB")
        longer = min(max(1 << (longer - 1).bit_length(), MIB), _LARGEST_CARD)
    return longer if longer > size else None


def _describe_longer(image: int, size: int, files: ExitStack) -> int:
    """QEMU's raw driver never goes behind a file's end. Its VMDK driver does, if a descriptor
    calls the file a longer "flat extent". So the file is never longer than what was written to it.
    """
    descriptor = os.memfd_create("growing-disk")
    files.callback(os.close, descriptor)
    text = 'version=1\nCID=fffffffe\nparentCID=ffffffff\ncreateType="monolithicFlat"\n'
    text += f'RW {size // 512} FLAT "/proc/self/fd/{image}" 0\n'
    os.write(descriptor, text.encode().ljust(4096, b"\0"))
    return descriptor


def _arguments(
    disk: Disk, descriptor: int, is_longer: bool, snapshot: bool, is_transient: bool
) -> list[str]:
    """Each disk has a controller of its own, so its index is its place on the command line."""
    name = drive_name(disk)
    drive = f"id={name},if=none,file=/proc/self/fd/{descriptor},werror=report,rerror=report"
    drive += ",format=vmdk,extents.0.locking=off" if is_longer else ",format=raw"
    if is_transient:
        drive += ",cache=unsafe"
    elif disk.bus is Bus.SD and not (disk.read_only or snapshot):  # A card is never flushed.
        drive += ",cache=writethrough"
    drive += ",file.locking=off"  # QEMU reopens the file, and would take our locks for a rival's.
    if disk.read_only:  # QEMU's ATA disks and cards can't be, but a snapshot spares the file too.
        drive += ",snapshot=on" if disk.bus in (Bus.AHCI, Bus.SD) else ",readonly=on"
    elif snapshot:
        drive += ",snapshot=on"
    sectors = f"logical_block_size={disk.sector_size},physical_block_size={disk.sector_size}"
    devices = {
        Bus.VIRTIO: [f"virtio-blk-pci,drive={name},{sectors}"],
        Bus.AHCI: [f"ich9-ahci,id={name}-host", f"ide-hd,drive={name},bus={name}-host.0"],
        Bus.NVME: [f"nvme,drive={name},serial={name},{sectors}"],
        # A card goes into the reader that was added last.
        Bus.SD: ["sdhci-pci", f"sd-card,drive={name}"],
        Bus.USB: [
            f"qemu-xhci,id={name}-host,p2=1,p3=1",
            f"usb-storage,drive={name},bus={name}-host.0,port=1,{sectors}",
        ],
    }[disk.bus]
    return ["-drive", drive, *(word for device in devices for word in ("-device", device))]


@contextmanager
def attach(stack: Stack, snapshot: bool, locked: Mapping[str, int]) -> Iterator[Devices]:
    """A disk with no image is left to the caller's own QEMU arguments. `locked` has the descriptors
    of those that are open already."""
    disks = sorted(stack.all_disks.items(), key=lambda item: item[1].index)
    taken = {(disk.bus, disk.index) for _, disk in disks}
    devices = Devices()
    with ExitStack() as files:
        for name, disk in disks:
            if disk.index > 0 and (disk.bus, disk.index - 1) not in taken and disk.image:
                raise BaklavaError(
                    f"[server.{name}] index: under QEMU the {disk.bus} disks count from 0,"
                    " with no gaps"
                )
            if disk.image:
                read_only = disk.read_only or snapshot
                devices.descriptors.append(
                    locked[name] if name in locked else open_locked(disk.image, read_only, files)
                )
                is_transient = os.fstat(devices.descriptors[-1]).st_nlink == 0
                if size := _device_size(disk, devices.descriptors[-1]):
                    longer = _describe_longer(devices.descriptors[-1], size, files)
                    devices.descriptors.append(longer)
                devices.arguments += _arguments(
                    disk, devices.descriptors[-1], bool(size), snapshot, is_transient
                )
        yield devices
