"""One `baklava bench`: progress on stderr, then tables on stdout."""

from collections.abc import Sequence
from dataclasses import replace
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
from .queues import linux as queues_on_linux
from .queues import suite as queues
from .report import console
from .report.publish import HTML, Destinations
from .rows import Row
from .sqlite import suite as sqlite
from .sqlite import systems as sqlite_systems
from .store import creates
from .store import suite as store
from .suites import Experiment
from .workloads import Volume, Workload


def _systems(
    workload: Workload, kernel: Path | None, linux: Path | None
) -> dict[str, boots.System]:
    if workload.suite == sqlite.NAME:
        return sqlite_systems.of(workload, kernel, linux)
    name, ours = runner.system_name(kernel), partial(runner.booting, kernel=kernel)
    if workload.suite == queues.NAME:
        return {name: ours} | ({queues.LINUX: queues_on_linux.system(linux)} if linux else {})
    if workload.suite in store.DISKS:
        return {name: lambda each: ours(replace(each, volume=Volume())), f"{name}-store": ours}
    return {name: ours, **(comparison.job_systems(workload.virtio, linux) if linux else {})}


def measure(
    items: Sequence[Experiment | Workload],
    quick: bool,
    kernel: Path | None,
    versus_linux: bool,
    timing: bool,
) -> list[Row]:
    workloads = [item for item in items if isinstance(item, Workload)]
    in_turns = (*DISKS, sqlite.NAME, queues.NAME, *store.DISKS)
    whole_jobs = [each for each in workloads if each.suite in in_turns]
    crowds = [workload for workload in workloads if workload.suite == store.CREATES]
    calls = [item for item in items if item not in (*whole_jobs, *crowds)]
    runs = comparison.plan(workloads, quick)
    compared = [workload for workload in whole_jobs if workload.suite not in store.DISKS]
    if versus_linux and not any([runs, compared, crowds]):
        raise BaklavaError(
            "--vs linux: Linux runs only the jobs, sqlite, files, postmark, queues and"
            " store-creates, and create_5000 only without --quick"
        )
    debian.require("bench")
    linux = comparison.prepare() if versus_linux else None
    systems = [_systems(workload, kernel, linux) for workload in whole_jobs]
    rivals = [creates.systems(workload, kernel, linux) for workload in crowds]
    rounds = 0 if not timing else 1 if quick else boots.ROUNDS
    total = sum(map(len, systems)) * (1 + rounds) + len(calls) * (1 + timing)
    total += sum(map(len, rivals))
    numbers = count(1)

    def starting(what: str) -> None:
        say(f"[{next(numbers)}/{total}] {what}")

    rows: list[Row] = []
    for workload, each in zip(whole_jobs, systems, strict=True):
        rows += boots.measure(workload, each, rounds, starting)
    for workload, each in zip(crowds, rivals, strict=True):
        rows += creates.measure(workload, each, timing, starting)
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
