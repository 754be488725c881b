"""Runs clang-tidy. It takes seconds over the headers that every C++ source includes, so it reads
many sources as one unit. A unit that doesn't compile is split, so a bad guess only costs time."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from baklava import units
from baklava.locations import ROOT

# GCC's flags that clang lacks. clang also refuses the `long double` in the C library's headers
# when it is kept to the general registers.
GCC_ONLY = ("-fno-tree-", "-mgeneral-regs-only", "-mtune-ctrl", "--param")
# These change only the code that is made, and would keep sources apart.
FOR_CODE = ("-O", "-fsanitize", "-fno-sanitize")
CLANG_EXTRAS = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")

# Beyond this a unit saves little more, and the processors would wait for the last one.
MOST_SOURCES = 60


def _flags(entry: dict[str, str]) -> tuple[str, ...]:
    """Without the precompiled header, which is in the compiler's own format."""
    flags = shlex.split(entry["command"])[1:]
    for option in {"-o", "-include"}.intersection(flags):
        del flags[flags.index(option) : flags.index(option) + 2]
    target = ["--target=x86_64-linux-gnu"] if "-fno-pie" in flags else []
    source = ROOT / entry["file"]
    kept = (flag for flag in flags if not flag.startswith(GCC_ONLY + FOR_CODE))
    return (*(flag for flag in kept if ROOT / flag != source), *target, *CLANG_EXTRAS)


def _declared_names(source: Path) -> set[Hashable]:
    names: set[tuple[str, ...]] = set()
    scope: list[str] = []
    for line in [] if units.is_leaf(source) else units.read(source).splitlines():
        if opened := re.fullmatch(r"namespace (\S+) {", line):
            scope.append(opened[1])
        elif line.startswith("} // namespace "):
            del scope[-1:]
        elif declared := units.DECLARED.match(line):
            names.add((*scope, declared[1]))
    return {name for name in names if not name[-1].startswith("main(")}


def _check_together(sources: Sequence[Path], flags: Sequence[str]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix, encoding="utf-8") as unit:
        unit.write(units.text(sources, units.is_leaf))
        unit.flush()
        tidy = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", unit.name, "--", *flags]
        run = subprocess.run(tidy, cwd=ROOT, capture_output=True, text=True)
    if "[clang-diagnostic-error]" in run.stdout and len(sources) > 1:
        middle = len(sources) // 2
        halves = [_check_together(half, flags) for half in (sources[:middle], sources[middle:])]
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
            place = Path(source.parts[0]) if source.suffix == ".cc" else source
            alike[place, _flags(entry)].append(source)
    groups = [
        (group, flags)
        for (_, flags), members in alike.items()
        for group in units.grouped(members, _declared_names, _declared_names, MOST_SOURCES)
    ]
    groups.sort(key=lambda pair: -len(pair[0]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_check_together, *pair) for pair in groups]
    return all(job.result() for job in jobs) and not unbuilt
