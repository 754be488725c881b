"""Makes very many files in one boot, and looks some of them up in the next.

QEMU counts the disk's requests, so they mean the same on every system. It does so in the boot that
is timed, since a system that writes back by the clock makes more of them when it runs slower.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from baklava import locations
from baklava.sizes import MIB

from .. import runner
from ..figures import Figure, read_named
from ..jobs.boots import System
from ..linux import comparison
from ..rows import EXT4, Row
from ..workloads import Trial, Workload
from .suite import CREATE

LOOKUPS = 1000
PROCESSOR, LONGEST = "_host_processor", "_longest_call"
START, LOOK_UP, WORST_LOOKUP = "start", "look_up", "worst_lookup"

SECTOR = 512
COMPLETE, READ, WRITE = (
    f"virtio_blk_{event}" for event in ("req_complete", "handle_read", "handle_write")
)


@dataclass
class Traffic:
    requests: int = 0  # Flushes too.
    processor_ns: int = 0  # That the host gave QEMU.
    sizes: dict[str, list[int]] = field(default_factory=lambda: {READ: [], WRITE: []})

    def __str__(self) -> str:
        return "; ".join(
            f"{len(sizes):,} {verb} {sum(sizes) / MIB:,.0f} MiB"
            for verb, sizes in zip(("read", "wrote"), self.sizes.values(), strict=True)
        )


def parse_log(lines: Iterable[str]) -> list[Traffic]:
    """What came before the first mark, and then what lay between each `start` and `stop`."""
    parts = [Traffic()]
    counts = True
    for event, *words in filter(None, map(str.split, lines)):
        event = event.rpartition(":")[2]  # It may have a time in front.
        if event in ("start", "stop"):
            counts = event == "start"
            parts += [Traffic()] if counts else []
            parts[-1].processor_ns = int(words[0]) - parts[-1].processor_ns
        elif counts and event == COMPLETE:
            parts[-1].requests += 1
        elif counts and event in (READ, WRITE):
            parts[-1].sizes[event].append(int(words[-1]) * SECTOR)
    return parts


def _watch(system: System, workload: Workload) -> tuple[Figure, list[Traffic]]:
    """The figure is in nanoseconds."""
    plugin = str(locations.PROFILER).replace(",", ",,")
    logged = ",".join(["plugin", *(f"trace:{event}" for event in (COMPLETE, READ, WRITE))])
    with TemporaryFile("w+") as log:
        name = f"/proc/{os.getpid()}/fd/{log.fileno()}"
        output = system(workload)(("-plugin", f"file={plugin}", "-d", logged, "-D", name))
        parts = parse_log(log)
    reading = read_named(workload.arguments, output)
    (figure,) = reading.figures
    ns, extra = (round(each * 1e6 / reading.rate) for each in (figure.ticks, figure.extra))
    return Figure(ns, extra=extra), parts


def systems(workload: Workload, kernel: Path | None, linux: Path | None) -> dict[str, System]:
    found: dict[str, System] = {runner.system_name(kernel): partial(runner.booting, kernel=kernel)}
    if linux and workload.cases[0].op == CREATE:
        found[EXT4] = comparison.job_systems(True, linux)[EXT4]
    return found


def _rows(name: str, system: System, workload: Workload) -> Iterator[Row]:
    (trial,) = workload.cases

    def row(op: str, ns: int | None, requests: int | None, note: str | None = None) -> Row:
        bare = Row(name, workload.suite, op, None, None, None, None, None, ns, scale=trial.scale)
        return replace(bare, samples=1, requests=requests, note=note)

    made, (_, traffic) = _watch(system, workload)
    yield row(trial.op, made.ticks, traffic.requests, str(traffic))
    yield row(trial.op + PROCESSOR, traffic.processor_ns, None)
    yield row(trial.op + LONGEST, made.extra, None)
    word = f"find_scattered,{trial.argument.partition(',')[2]},samples={LOOKUPS}"
    found, (start, *lookups) = _watch(system, replace(workload, cases=[Trial(LOOK_UP, word)]))
    if trial.op == CREATE:  # After blind creates, that boot only checks that the files are there.
        yield row(START, None, start.requests, str(start))
        yield row(LOOK_UP, found.ticks, sum(each.requests for each in lookups))
        yield row(WORST_LOOKUP, None, max(each.requests for each in lookups))


def measure(
    workload: Workload, among: Mapping[str, System], timing: bool, starting: Callable[[str], None]
) -> Iterator[Row]:
    for name, system in among.items():
        starting(f"{workload.title}, {name}")
        with runner.scratch_folder(in_memory=True) as folder:
            rows = list(_rows(name, system, replace(workload, kept=folder / "volume.img")))
        rows = rows if timing else [replace(row, ns=None) for row in rows]
        yield from (row for row in rows if row.has_figure)
