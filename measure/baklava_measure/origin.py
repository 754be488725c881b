"""Which version was measured, and on which host."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from baklava import locations, project
from baklava.machine.qemu import QEMU

from . import programs
from .rows import Row


def _version() -> str:
    """A checkout's number stays the same between releases, so its commit is added."""
    commit = ""
    if (locations.ROOT / ".git").exists() and shutil.which("git"):
        describe = "git", "describe", "--always", "--dirty", "--exclude=*"
        run = subprocess.run(describe, cwd=locations.ROOT, capture_output=True, text=True)
        commit = run.stdout.strip()
    return f"{project.version()} ({commit})" if commit else project.version()


def _host() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    qemu = programs.run(QEMU, "--version").split()[3]
    processor = " ".join(models[0].split()) if models else os.uname().machine
    return f"{processor}, {cores} core{'s' * (cores > 1)}, QEMU {qemu}"


def stamped(rows: Iterable[Row]) -> list[Row]:
    version, host = _version(), _host()
    return [replace(row, version=version, host=host) for row in rows]
