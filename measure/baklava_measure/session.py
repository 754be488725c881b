"""One `baklava bench`: progress on stderr, then tables on stdout."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

from baklava import debian
from baklava.errors import BaklavaError
from baklava.messages import say

from . import origin, runner
from .jobs import boots
from .jobs.suite import DISKS
from .linux import comparison
from .report import console
from .report.publish import HTML, Destinations
from .rows import Row
from .sqlite import suite as sqlite
from .sqlite import systems as sqlite_systems
from .suites import Experiment
from .workloads import Workload


def measure(
    items: Sequence[Experiment | Workload],
    quick: bool,
    kernel: Path | None,
    versus_linux: bool,
    timing: bool,
) -> list[Row]:
    workloads = [item for item in items if isinstance(item, Workload)]
    whole_jobs = [workload for workload in workloads if workload.suite in (*DISKS, sqlite.NAME)]
    calls = [item for item in items if item not in whole_jobs]
    runs = comparison.plan(workloads, quick)
    if versus_linux and not runs and not whole_jobs:
        raise BaklavaError(
            "--vs linux: Linux runs only the jobs, sqlite, files and postmark, and create_5000"
            " only without --quick"
        )
    debian.require("bench")
    linux = comparison.prepare() if versus_linux else None
    systems: list[dict[str, boots.System]] = [
        sqlite_systems.of(workload, kernel, linux)
        if workload.suite == sqlite.NAME
        else {runner.system_name(kernel): partial(runner.booting, kernel=kernel)}
        | (comparison.job_systems(workload.virtio, linux) if linux else {})
        for workload in whole_jobs
    ]
    rounds = 0 if not timing else 1 if quick else boots.ROUNDS
    total = sum(map(len, systems)) * (1 + rounds) + len(calls) * (1 + timing)
    numbers = count(1)

    def starting(what: str) -> None:
        say(f"[{next(numbers)}/{total}] {what}")

    rows: list[Row] = []
    for workload, each in zip(whole_jobs, systems, strict=True):
        rows += boots.measure(workload, each, rounds, starting)
    for item in calls:
        rows += runner.measure(item, quick, kernel, starting, timing)
    if linux:
        rows += comparison.measure(runs, linux, timing)
    return origin.stamped(rows)


def present(rows: list[Row], destinations: Destinations) -> None:
    destinations.write(rows)
    console.show(rows)
    if destinations.out:
        say(f"the plots are in {destinations.out / HTML}")
    elif any(row.stack for row in rows) and not destinations.markdown:
        say("--out FOLDER would draw these as plots")
