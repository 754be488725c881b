"""The programs and files that come from the system, and how to get a missing one."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from baklava.errors import BaklavaError, Status

LIST = Path(__file__).with_name("debian-packages.txt")
DEFAULT_PREFIX = "x86_64-linux-gnu-"
COMPILER_PREFIX = os.environ.get("CROSS_COMPILE", DEFAULT_PREFIX)
OLDEST_GCC = 12  # The first with <expected>.


@dataclass(frozen=True)
class Need:
    package: str
    witness: str  # a command, or a pattern of absolute paths

    @property
    def met(self) -> bool:
        if self.witness.startswith("/"):
            return any(Path("/").glob(self.witness[1:]))
        return shutil.which(self.witness) is not None


def needs(use: str) -> list[Need]:
    lines = (line.partition("#")[0].split() for line in LIST.read_text("utf-8").splitlines())
    return [
        Need(words[0], words[1].replace(DEFAULT_PREFIX, COMPILER_PREFIX))
        for words in lines
        if use in words[2:]
    ]


def require(use: str) -> None:
    """Names all that is missing for a use, with one command that installs it."""
    if missing := [need for need in needs(use) if not need.met]:
        names = ", ".join(need.witness for need in missing)
        packages = " ".join(dict.fromkeys(need.package for need in missing))
        verb = "is" if len(missing) == 1 else "are"
        raise BaklavaError(f"{names} {verb} missing; on Debian: sudo apt-get install {packages}")


def compiler(name: str) -> str:
    """The command for the guest's `gcc` or `g++`, unless that is too old."""
    command = COMPILER_PREFIX + name
    version = subprocess.run([command, "-dumpversion"], capture_output=True, text=True).stdout
    major = re.match(r"\d+", version)
    if not major or int(major[0]) < OLDEST_GCC:
        message = f"{command} is version '{version.strip()}'; GCC {OLDEST_GCC} or later is needed"
        raise BaklavaError(message, Status.FAILURE)
    return command


def search_system_folders() -> None:
    """Debian keeps mkfs.fat where only root's PATH looks."""
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
