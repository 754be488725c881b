"""The static checks of `baklava test`."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.locations import ROOT

NATIVE_SUFFIXES = (".c", ".cc", ".h")
TYPED_FOLDERS = ("host", "measure", "site_scons")

# GCC's flags that clang lacks. clang also refuses the `long double` in the C library's headers
# when it is kept to the general registers.
GCC_ONLY = ("-fno-tree-", "-mgeneral-regs-only", "-mtune-ctrl", "--param")
CLANG_EXTRAS = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")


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


def _flags(entry: dict[str, str]) -> tuple[str, ...]:
    flags = shlex.split(entry["command"])[1:]
    output = flags.index("-o")
    del flags[output : output + 2]
    target = ["--target=x86_64-linux-gnu"] if "-fno-pie" in flags else []
    source = ROOT / entry["file"]
    kept = [flag for flag in flags if not flag.startswith(GCC_ONLY) and ROOT / flag != source]
    return (*kept, *target, *CLANG_EXTRAS)


def _tidy_together(sources: Sequence[Path], flags: Sequence[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix, encoding="utf-8") as unit:
        unit.writelines(f'#include "{source}" // NOLINT\n' for source in sources)
        unit.flush()
        tidy = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", unit.name, "--", *flags]
        run = subprocess.run(tidy, cwd=ROOT, capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout or run.stderr, end="", flush=True)
    return run.returncode == 0


def _tidy(files: Sequence[Path]) -> bool:
    """Checks each source once, though the build may compile it for both guest and host.

    The C++ sources that one target takes from one folder are checked as one, since nearly all the
    time goes to the headers that they share.
    """
    entries = json.loads((ROOT / "compile_commands.json").read_text(encoding="utf-8"))
    entries.sort(key=lambda entry: "-nostdinc" in entry["command"])  # The guest's wins.
    by_source = {Path(entry["file"]): entry for entry in entries}
    sources = [file for file in files if file.suffix != ".h"]
    if unbuilt := [str(source) for source in sources if source not in by_source]:
        print(f"no SConscript builds {', '.join(unbuilt)}", flush=True)
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source in sources:
        if entry := by_source.get(source):
            place = Path(entry["output"]).parent if source.suffix == ".cc" else source
            groups[place, _flags(entry)].append(source)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_tidy_together, group, flags) for (_, flags), group in largest_first]
    return all(job.result() for job in jobs) and not unbuilt


def steps(chosen: Sequence[Path]) -> dict[str, Callable[[], bool]]:
    """The checks that apply to the chosen files, quickest first."""
    files = _project_files(chosen)
    native = [file for file in files if file.suffix in NATIVE_SUFFIXES]
    python = [file for file in files if file.suffix == ".py" or file.name.startswith("SCons")]
    typed = [file for file in python if file.suffix == ".py" and file.parts[0] in TYPED_FOLDERS]
    module = partial(partial, _passes, sys.executable, "-m")
    result: dict[str, Callable[[], bool]] = {}
    if python:
        result["ruff format"] = module("ruff", "format", "--check", "-q", *python)
        result["ruff check"] = module("ruff", "check", "-q", *python)
    if native:
        result["clang-format"] = partial(_passes, "clang-format-19", "-n", "--Werror", *native)
    if typed:
        result["mypy"] = module("mypy", *typed)
    if native:
        result["clang-tidy"] = partial(_tidy, native)
    return result
