"""What is compared, and how each is mounted."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from baklava import debian
from baklava.errors import BaklavaError
from baklava.locations import INSTALLED, ROOT

from ..linux import package
from ..linux.machine import BUILT
from ..programs import run
from . import processes

BAKLAVA, GUESTMOUNT, FUSE2FS, PASS_THROUGH = "baklava", "guestmount", "fuse2fs", "pass-through"
COPYING, MCOPY = "baklava-copy", "mcopy"  # which mount nothing
SOURCE = Path("SOURCE")  # stands for the image or folder in a command
HOST_MODULES = Path("/lib/modules")


@dataclass(frozen=True)
class System:
    name: str
    command: tuple[str | Path, ...]  # takes the mount point last, and returns when that is ready
    environment: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def mounted(self, source: Path, directory: Path) -> Iterator[float]:
        """Gives the seconds until `directory` answered. Leaves none of its processes."""
        command = [source if word is SOURCE else word for word in self.command]
        try:
            start = time.perf_counter()
            run(*command, directory, environment={**os.environ, **self.environment})
            directory.stat()
            yield time.perf_counter() - start
        finally:
            subprocess.run(["fusermount3", "-uzq", directory])
            processes.await_end(patience=60)


def baklava() -> System:
    command = (sys.executable, "-P", "-m", "baklava", "mount", "--accel", "tcg", SOURCE)
    return System(BAKLAVA, command)


def build_programs() -> None:
    if INSTALLED:
        raise BaklavaError("mount builds programs for the host, so it works only in a checkout")
    run(sys.executable, "-m", "SCons", "-Q", "-C", ROOT, "linux")


def pass_through() -> System:
    return System(PASS_THROUGH, (BUILT / "passthrough", "--cached", SOURCE))


def fuse2fs() -> System:
    debian.require("fuse2fs")
    return System(FUSE2FS, ("fuse2fs", SOURCE))


def guestmount(image_format: str) -> System:
    """Its appliance is built from the host's packages and this kernel, by the first mount."""
    debian.require("guestmount")
    if not HOST_MODULES.is_dir():
        raise BaklavaError(f"guestmount needs {HOST_MODULES}, if empty: sudo mkdir {HOST_MODULES}")
    cache = ROOT / "build/guestmount"
    kernel = package.fetch_whole(cache)
    version = kernel.name.removeprefix("linux-image-")
    environment = {
        "SUPERMIN_KERNEL": str(kernel / f"boot/vmlinuz-{version}"),
        "SUPERMIN_MODULES": str(kernel / "lib/modules" / version),
        "LIBGUESTFS_CACHEDIR": str(cache),
        "LIBGUESTFS_BACKEND": "direct",
        "LIBGUESTFS_BACKEND_SETTINGS": "force_tcg",
    }
    # /dev/sda is the image, as the appliance sees it. guestmount gives the appliance no network.
    command = ("guestmount", f"--format={image_format}", "--add", SOURCE, "--mount", "/dev/sda")
    return System(GUESTMOUNT, command, environment)
