"""One `baklava bench`: progress on stderr, then tables on stdout."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from baklava import debian
from baklava.errors import BaklavaError
from baklava.messages import say

from . import report, runner, targets
from .jobs import boots, ratios
from .jobs.suite import DISKS
from .linux import comparison
from .publish import Destinations
from .results import OURS, Results
from .suites import Experiment
from .workloads import Workload


def measure(
    items: Sequence[Experiment | Workload],
    quick: bool,
    kernel: Path | None,
    versus_linux: bool,
    timing: bool,
) -> list[report.Row]:
    workloads = [item for item in items if isinstance(item, Workload)]
    whole_jobs = [workload for workload in workloads if workload.suite in DISKS]
    calls = [item for item in items if item not in whole_jobs]
    runs = comparison.plan(workloads, quick)
    if versus_linux and not runs and not whole_jobs:
        raise BaklavaError(
            "--vs linux: Linux runs only the jobs, files and postmark, and create_5000 only"
            " without --quick"
        )
    debian.require("bench")
    linux = comparison.prepare() if versus_linux else None
    systems: list[dict[str, boots.System]] = [
        {runner.system_name(kernel): partial(runner.booting, kernel=kernel)}
        | (comparison.job_systems(workload.virtio, linux) if linux else {})
        for workload in whole_jobs
    ]
    rounds = 0 if not timing else 1 if quick else boots.ROUNDS
    total = sum(map(len, systems)) * (1 + rounds) + len(calls) * (1 + timing)
    numbers = count(1)

    def starting(what: str) -> None:
        say(f"[{next(numbers)}/{total}] {what}")

    rows: list[report.Row] = []
    for workload, each in zip(whole_jobs, systems, strict=True):
        rows += boots.measure(workload, each, rounds, starting)
    for item in calls:
        rows += runner.measure(item, quick, kernel, starting, timing)
    if linux:
        rows += comparison.measure(runs, linux, timing)
    return rows


def _table(title: str, heading: Sequence[str], lines: Iterable[Sequence[str]]) -> Table:
    columns = (Column(name, justify="right") for name in heading[1:])
    table = Table(heading[0], *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for line in lines:
        table.add_row(*line)
    return table


def present(rows: list[report.Row], destinations: Destinations) -> None:
    destinations.write(rows)
    results, tables = Results(rows), []
    for suite, disk in DISKS.items():
        heading, *lines = ratios.table(results.where(suite=suite), titled=False)
        tables.append(_table(f"jobs on {disk}: millions of instructions (ms)", heading, lines))
    tables += report.tables([row for row in rows if row.suite not in DISKS])
    for system in OURS:
        title = f"jobs: {system}, as a share of the better of vfat and ext4"
        tables.append(_table(title, ratios.SUMMARY_HEADING, ratios.summary(results, system)))
        judged = (t for t in targets.targets(results, system) if t.instructions.found is not None)
        tables.append(_table(f"targets: {system}", targets.HEADING, (t.cells for t in judged)))
    # A narrower console would cut digits off.
    console = Console(width=max(Console().width, 120))
    for table in tables:
        if table.rows:
            console.print(table)
