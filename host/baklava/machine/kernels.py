"""The kernel to boot, and its profile from kernel-config/."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from baklava import host_files, locations
from baklava.errors import BaklavaError
from baklava.sizes import MIB, PAGE, format_size, parse_size, round_up

# Where a Multiboot loader starts placing things.
LOAD_ADDRESS = MIB

_SIZES = {"least_memory", "working_memory", "pool", "largest_pool", "modules_end"}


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
    modules_end: int | None = None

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

    def check_modules_fit(self, modules: Sequence[bytes]) -> None:
        end = LOAD_ADDRESS + sum(round_up(len(module), PAGE) for module in modules)
        if self.profile.modules_end and end > self.profile.modules_end:
            raise BaklavaError(
                f"this kernel needs its boot modules to end below"
                f" {format_size(self.profile.modules_end)}, but with the stack's programs and"
                f" commands they reach {format_size(end)}"
            )
