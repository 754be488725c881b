"""One `baklava bench`: progress on stderr, then tables on stdout."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from baklava import debian
from baklava.errors import BaklavaError
from baklava.messages import say

from . import report, runner, targets
from .linux import comparison
from .publish import Destinations
from .results import OURS, Results
from .suites import SUITES, plan
from .workloads import Workload


def run(
    suites: list[str],
    quick: bool,
    kernel: Path | None,
    destinations: Destinations,
    only: Sequence[str] = (),
    versus_linux: bool = False,
) -> None:
    usual = [name for name in SUITES if name != "recovery" or not kernel]  # Only ours restarts.
    experiments = plan(suites or usual, quick, only)
    jobs = comparison.plan([item for item in experiments if isinstance(item, Workload)], quick)
    if versus_linux and not jobs:
        raise BaklavaError(
            "--vs linux: Linux runs only files and postmark, and create_5000 only without --quick"
        )
    debian.require("bench")
    linux = comparison.prepare() if versus_linux else None
    boots = count(1)

    def starting(what: str) -> None:
        say(f"[{next(boots)}/{len(experiments) * runner.BOOTS_AN_EXPERIMENT}] {what}")

    rows = [row for item in experiments for row in runner.measure(item, quick, kernel, starting)]
    if linux:
        rows += comparison.measure(jobs, linux)
    present(rows, destinations)


def present(rows: list[report.Row], destinations: Destinations) -> None:
    destinations.write(rows)
    # A narrower console would cut digits off.
    console = Console(width=max(Console().width, 100))
    for table in report.tables(rows):
        console.print(table)
    for system in OURS:
        table = Table(*targets.HEADING, title=f"targets: {system}", box=box.SIMPLE_HEAD)
        table.title_justify = "left"
        for target in targets.targets(Results(rows), system):
            if target.instructions.found is not None:
                table.add_row(*target.cells)
        if table.rows:
            console.print(table)
