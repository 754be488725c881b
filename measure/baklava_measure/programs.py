"""Runs the host's programs that a measurement needs."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile

from baklava.errors import BaklavaError, Status
from baklava.sizes import KIB

PATIENCE = 600  # seconds


def run(*command: str | Path, environment: Mapping[str, str] | None = None) -> str:
    """What it printed. That goes to a file, as a daemon that it starts would hold a pipe open."""
    with TemporaryFile("w+", errors="replace") as output:
        # timeout(1) keeps the time: with a limit, Python polls for the end in steps of up to 50 ms.
        status = subprocess.call(
            ["timeout", "--foreground", "--verbose", str(PATIENCE), *command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        output.seek(0)
        text = output.read()
    if status != 0:
        raise BaklavaError(f"`{' '.join(map(str, command))}` failed\n{text}", Status.FAILURE)
    return text


def make_ext4(image: Path, size: int, *options: str | Path) -> None:
    """With the blocks of any large volume, and nothing left to initialise during a measurement."""
    image.unlink(missing_ok=True)
    eager = "lazy_itable_init=0,lazy_journal_init=0,root_owner"
    run("mkfs.ext4", "-q", "-b", "4096", "-E", eager, *options, image, f"{size // KIB}k")
