"""Runs clang-tidy. Most of its time goes to the headers that sources share, so it reads the C++
sources of a folder as one, unless they can't stand together."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from baklava.locations import ROOT

# GCC's flags that clang lacks. clang also refuses the `long double` in the C library's headers
# when it is kept to the general registers.
GCC_ONLY = ("-fno-tree-", "-mgeneral-regs-only", "-mtune-ctrl", "--param")
CLANG_EXTRAS = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")

# Formatted code starts a line with what it declares outside any class or function. Functions that
# differ in their parameters can stand together.
DECLARED = re.compile(
    r"(?:(?:struct|class|enum class|enum) |(?!using namespace|template)[\w\[][^(={;]*?[ *&])"
    r"(\w+(?:\(\S*|(?=[{;]| [={:])))"
)


def _flags(entry: dict[str, str]) -> tuple[str, ...]:
    """Without the precompiled header, so that a missing #include shows."""
    flags = shlex.split(entry["command"])[1:]
    for option in {"-o", "-include"}.intersection(flags):
        del flags[flags.index(option) : flags.index(option) + 2]
    target = ["--target=x86_64-linux-gnu"] if "-fno-pie" in flags else []
    source = ROOT / entry["file"]
    kept = [flag for flag in flags if not flag.startswith(GCC_ONLY) and ROOT / flag != source]
    return (*(flag for flag in kept if flag != "-w"), *target, *CLANG_EXTRAS)


def _declared_names(source: Path) -> set[tuple[str, ...]]:
    """A guess, which only saves time."""
    names: set[tuple[str, ...]] = set()
    scope: list[str] = []
    for line in (ROOT / source).read_text(encoding="utf-8").splitlines():
        if opened := re.fullmatch(r"namespace (\S+) {", line):
            scope.append(opened[1])
        elif line.startswith("} // namespace "):
            del scope[-1:]
        elif declared := DECLARED.match(line):
            names.add((*scope, declared[1]))
    return names


def _without_namesakes(sources: Sequence[Path]) -> list[list[Path]]:
    groups: list[tuple[set[tuple[str, ...]], list[Path]]] = []
    for source in sources:
        names = _declared_names(source)
        for taken, members in groups:
            if taken.isdisjoint(names):
                taken |= names
                members.append(source)
                break
        else:
            groups.append((names, [source]))
    return [members for _, members in groups]


def _check_together(sources: Sequence[Path], flags: Sequence[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix, encoding="utf-8") as unit:
        unit.writelines(f'#include "{source}" // NOLINT\n' for source in sources)
        unit.flush()
        tidy = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", unit.name, "--", *flags]
        run = subprocess.run(tidy, cwd=ROOT, capture_output=True, text=True)
    if "[clang-diagnostic-error]" in run.stdout and len(sources) > 1:
        halves = [_check_together(half, flags) for half in (sources[::2], sources[1::2])]
        return all(halves)
    if run.returncode != 0:
        print(run.stdout or run.stderr, end="", flush=True)
    return run.returncode == 0


def check(files: Sequence[Path]) -> bool:
    """Checks each source once, though the build may compile it for both guest and host."""
    entries = json.loads((ROOT / "compile_commands.json").read_text(encoding="utf-8"))
    entries.sort(key=lambda entry: "-nostdinc" in entry["command"])  # The guest's wins.
    by_source = {Path(entry["file"]): entry for entry in entries}
    sources = [file for file in files if file.suffix != ".h"]
    if unbuilt := [str(source) for source in sources if source not in by_source]:
        print(f"no SConscript builds {', '.join(unbuilt)}", flush=True)
    alike: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source in sources:
        if entry := by_source.get(source):
            place = Path(*source.parent.parts[:2]) if source.suffix == ".cc" else source
            alike[place, _flags(entry)].append(source)
    groups = [
        (group, flags)
        for (_, flags), members in alike.items()
        for group in _without_namesakes(members)
    ]
    groups.sort(key=lambda pair: -len(pair[0]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_check_together, *pair) for pair in groups]
    return all(job.result() for job in jobs) and not unbuilt
