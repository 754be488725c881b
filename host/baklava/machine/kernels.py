"""The kernel to boot, and its profile from kernel-config/."""

import struct
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from baklava import host_files, locations
from baklava.errors import BaklavaError
from baklava.sizes import MIB, parse_size, round_up

_ELF32 = b"\x7fELF\x01"
_LOADED = 1  # PT_LOAD
_SIZES = {"least_memory", "working_memory", "pool", "largest_pool", "modules_start"}


@dataclass(frozen=True)
class Profile:
    """kernel-config/native.toml explains the keys."""

    version: int
    least_memory: int
    working_memory: int
    pool: int
    ramdisk_bytes_per_pool_byte: int
    largest_pool: int
    command_line: str
    stop_message: str
    modules_start: int | None = None

    @classmethod
    def read(cls, path: Path) -> "Profile":
        keys = tomllib.loads(path.read_text(encoding="utf-8"))
        keys.update({name: parse_size(keys[name]) for name in _SIZES & keys.keys()})
        return cls(**keys)


@dataclass(frozen=True)
class Kernel:
    files: Sequence[Path]  # kickstart, kernel and sigma0
    profile: Profile

    @classmethod
    def find(cls, folder: Path | None) -> "Kernel":
        """The native kernel, or the Pistachio in `folder`."""
        files = [
            (folder or locations.PROGRAMS) / name for name in ("kickstart", "kernel", "sigma0")
        ]
        try:
            for file in files:
                host_files.check_readable(file)
        except ValueError as error:
            hint = "--kernel needs a folder with kickstart, kernel and sigma0"
            raise BaklavaError(f"{error}; {hint if folder else 'build it first'}") from error
        profile = locations.BOOT_PROFILES / ("pistachio.toml" if folder else "native.toml")
        return cls(files, Profile.read(profile))

    def pool(self, ramdisk_bytes: int) -> int:
        """The kernel's own memory, which grows with what there is to map."""
        wanted = self.profile.pool + ramdisk_bytes // self.profile.ramdisk_bytes_per_pool_byte
        return round_up(min(wanted, self.profile.largest_pool), MIB)

    def command_line(self, ramdisk_bytes: int) -> str:
        return self.profile.command_line.format(pool=self.pool(ramdisk_bytes) // MIB)

    def modules(self) -> list[bytes]:
        loader, *others = (file.read_bytes() for file in self.files)
        if self.profile.modules_start and loader.startswith(_ELF32):
            try:
                loader = _extended(loader, self.profile.modules_start)
            except (ValueError, struct.error) as error:
                raise BaklavaError(f"{self.files[0]}: its ELF headers are damaged") from error
        return [loader, *others]


def _extended(program: bytes, end: int) -> bytes:
    """With zeros up to the address `end`, since QEMU puts the modules behind the program."""
    table, entry_size, count = struct.unpack_from("<28xI10xHH", program)
    entries = (table + number * entry_size for number in range(count))
    segments = [(*struct.unpack_from("<I8xI4xI", program, entry), entry) for entry in entries]
    _, address, size, entry = max(segment for segment in segments if segment[0] == _LOADED)
    result = bytearray(program)
    struct.pack_into("<I", result, entry + 20, max(size, end - address))
    return bytes(result)
