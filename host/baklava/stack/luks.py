"""A first look at a disk: whether its volume is LUKS, and what memory its keyslots need.

The guest's servers judge the same bytes in earnest, and name any damage. So whatever makes no
sense here just counts as not found.
"""

import json
import operator
import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from uuid import UUID

from baklava.sizes import GIB, MIB, PAGE
from baklava.stack.keys import Kind
from baklava.stack.model import Server, Stack

# cryptsetup's default limit, assumed for a header that the host cannot reach.
USUAL_ARGON2_MEMORY = GIB
MAX_ARGON2_MEMORY = 4 * GIB

_MAGIC, _BACKUP_MAGIC = b"LUKS\xba\xbe", b"SKUL\xba\xbe"
_HEADER_SIZES = [16384 << shift for shift in range(9)]
_BINARY_HEADER_SIZE = 4096
_EXTENDED, _PROTECTIVE = (0x05, 0x0F, 0x85), 0xEE
_EFI, _EFI_GUID = 0xEF, UUID("C12A7328-F81F-11D2-BA4B-00A0C93EC93B").bytes_le
_MAX_PARTITIONS = 1024
# A crafted table can name thousands of volumes, each with ten headers of 4 MiB.
_BUDGET = 32 * MIB


@dataclass(frozen=True)
class Volume:
    is_luks: bool
    argon2_memory: int = 0


class _Disk:
    """Zeros stand for what cannot be read, and for all beyond the budget."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._budget = _BUDGET
        self.size = file.seek(0, os.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        self._budget -= max(size, PAGE)
        if self._budget >= 0:
            with suppress(OSError, OverflowError):
                return os.pread(self._file.fileno(), size, offset).ljust(size, b"\0")
        return bytes(size)


def _argon2_memory(disk: _Disk, header: int) -> int:
    size = int.from_bytes(disk.read(header + 8, 8), "big")
    if size in _HEADER_SIZES:
        text = disk.read(header, size)[_BINARY_HEADER_SIZE:].partition(b"\0")[0]
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            slots = json.loads(text)["keyslots"].values()
            needs = [1024 * operator.index(slot.get("kdf", {}).get("memory", 0)) for slot in slots]
            return max(need for need in [0, *needs] if need <= MAX_ARGON2_MEMORY)
    return 0


def _volume_at(disk: _Disk, start: int) -> Volume | None:
    """A LUKS or FAT volume, if one starts there."""
    first = disk.read(start, 512)
    sector, cluster, reserved, tables = struct.unpack_from("<HBHB", first, 11)
    is_fat = sector in (512, 1024, 2048, 4096) and cluster and reserved and tables
    if is_fat and not first.startswith(_MAGIC):
        return Volume(is_luks=False)
    places = [(start, _MAGIC), *((start + size, _BACKUP_MAGIC) for size in _HEADER_SIZES)]
    headers = [
        place
        for place, magic in places
        if disk.read(place, len(magic)) == magic
        # A backup states its own offset, which tells it from that of a later partition.
        and (place == start or int.from_bytes(disk.read(place + 256, 8), "big") == place - start)
    ]
    return Volume(True, max(_argon2_memory(disk, each) for each in headers)) if headers else None


def _mbr_entries(disk: _Disk, offset: int) -> list[tuple[int, int, int]]:
    """The type, first sector and length of each."""
    record = disk.read(offset, 512)
    return list(struct.iter_unpack("<4xB3xII", record[446:510])) if record[510] == 0x55 else []


def _gpt_starts(disk: _Disk, sector: int) -> dict[int, int]:
    for offset in sector, (disk.size // sector - 1) * sector:
        magic, table, count, size = struct.unpack("<8s64xQII", disk.read(offset, 88))
        if magic == b"EFI PART":
            entries = [
                struct.unpack("<16s16xQ", disk.read(table * sector + index * size, 40))
                for index in range(min(count, _MAX_PARTITIONS))
            ]
            return {
                number: first * sector
                for number, (kind, first) in enumerate(entries, 1)
                if any(kind) and kind != _EFI_GUID
            }
    return {}


def _partition_starts(disk: _Disk, sector: int) -> dict[int, int]:
    primaries = _mbr_entries(disk, 0)
    if any(kind == _PROTECTIVE for kind, _, _ in primaries):
        return _gpt_starts(disk, sector)
    starts = {}
    logicals: list[int] = []
    for number, (kind, first, length) in enumerate(primaries, 1):
        if length and kind not in (*_EXTENDED, _EFI):
            starts[number] = first * sector
        record, seen = first, set[int]()
        while kind in _EXTENDED and record not in seen and len(seen) < _MAX_PARTITIONS:
            seen.add(record)
            entries = [entry for entry in _mbr_entries(disk, record * sector) if entry[2]]
            logicals += [(record + at) * sector for own, at, _ in entries if own not in _EXTENDED]
            record = next((first + at for own, at, _ in entries if own in _EXTENDED), record)
    return starts | dict(enumerate(logicals, 5))


def volumes_on(image: Path) -> dict[int | None, Volume]:
    """The LUKS and FAT volumes by partition number, which is None for the whole disk. An EFI
    partition is never encrypted, and is no default beside a volume that is."""
    with suppress(OSError), image.open("rb") as file:
        disk = _Disk(file)
        for sector in 512, 4096:
            found: dict[int | None, Volume] = {
                number: volume
                for number, start in _partition_starts(disk, sector).items()
                if start and (volume := _volume_at(disk, start))
            }
            if found:
                return found
        if whole := _volume_at(disk, 0):
            return {None: whole}
    return {}


def _memory_for(stack: Stack, crypt: Server) -> int:
    server, number = stack.servers[crypt.on[0].server], None
    while server.is_layer and not server.has(Kind.SECRET):
        number = server.value_of(Kind.PARTITION_NUMBER) or number
        server = stack.servers[server.on[0].server]
    if not (image := server.value_of(Kind.LOADED_FILE) or server.value_of(Kind.ATTACHED_FILE)):
        return USUAL_ARGON2_MEMORY
    volumes = volumes_on(image)
    needs = [volume.argon2_memory for own, volume in volumes.items() if number in (None, own)]
    return max(needs, default=0)


def derivation_memory(stack: Stack) -> int:
    """Servers start one after another, and each gives this memory back."""
    return max((_memory_for(stack, each) for each in stack.having(Kind.SECRET).values()), default=0)
