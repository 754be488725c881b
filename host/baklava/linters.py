"""The static checks of `baklava test`."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from baklava import tidy
from baklava.errors import BaklavaError
from baklava.locations import ROOT

C_SUFFIXES = (".c", ".cc", ".h")
TYPED_FOLDERS = ("host", "measure", "site_scons")


def _passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def _project_files(chosen: Sequence[Path]) -> list[Path]:
    """The chosen files and those in the chosen folders, or all, relative to the checkout."""
    for path in chosen:
        if not path.exists():
            raise BaklavaError(f"{path}: No such file or directory")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    names = subprocess.run(
        [*listing, *(path.resolve() for path in chosen)], cwd=ROOT, stdout=subprocess.PIPE
    )
    if names.returncode != 0:
        raise BaklavaError("git could not list the files to check")
    files = [Path(os.fsdecode(name)) for name in names.stdout.split(b"\0") if name]
    return [file for file in files if (ROOT / file).is_file()]


def steps(chosen: Sequence[Path]) -> dict[str, Callable[[], bool]]:
    """The checks that apply to the chosen files, quickest first."""
    files = _project_files(chosen)
    c_family = [file for file in files if file.suffix in C_SUFFIXES]
    python = [file for file in files if file.suffix == ".py" or file.name.startswith("SCons")]
    typed = [file for file in python if file.suffix == ".py" and file.parts[0] in TYPED_FOLDERS]
    module = partial(partial, _passes, sys.executable, "-m")
    result: dict[str, Callable[[], bool]] = {}
    if python:
        result["ruff format"] = module("ruff", "format", "--check", "-q", *python)
        result["ruff check"] = module("ruff", "check", "-q", *python)
    if c_family:
        result["clang-format"] = partial(_passes, "clang-format-19", "-n", "--Werror", *c_family)
    if typed:
        result["mypy"] = module("mypy", *typed)
    if c_family:
        result["clang-tidy"] = partial(tidy.check, c_family)
    return result
