"""One `baklava bench`: progress on stderr, then tables on stdout."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from rich.console import Console

from baklava.errors import BaklavaError
from baklava.messages import say

from . import report, runner
from .linux import comparison
from .suites import SUITES, plan
from .workloads import Workload


def run(
    suites: list[str],
    quick: bool,
    kernel: Path | None,
    json_file: Path | None,
    only: Sequence[str] = (),
    versus_linux: bool = False,
) -> None:
    for name in suites:
        if name not in SUITES:
            raise BaklavaError(f"there is no suite '{name}'; choose from {', '.join(SUITES)}")
    if json_file and (json_file.is_dir() or not json_file.parent.is_dir()):
        raise BaklavaError(f"--json: {json_file} is not a file in a folder that exists")

    experiments = plan(suites or list(SUITES), quick, only)
    jobs = comparison.plan([item for item in experiments if isinstance(item, Workload)])
    if versus_linux and not jobs:
        raise BaklavaError("--vs linux: Linux runs only the suites files, postmark and scaling")
    linux = comparison.prepare() if versus_linux else None
    boots = count(1)

    def starting(what: str) -> None:
        say(f"[{next(boots)}/{len(experiments) * runner.BOOTS_AN_EXPERIMENT}] {what}")

    rows = [row for item in experiments for row in runner.measure(item, quick, kernel, starting)]
    if linux:
        rows += comparison.measure(jobs, linux)
    if json_file:
        json_file.write_text(report.to_json(rows), encoding="utf-8")
    # A narrower console would cut digits off.
    console = Console(width=max(Console().width, 100))
    for table in report.tables(rows):
        console.print(table)
