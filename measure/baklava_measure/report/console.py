"""Rows as tables on stdout."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ..jobs import ratios
from ..jobs.suite import DISKS, ON_RAMDISK
from ..queues import report as queues_report
from ..queues import suite as queues
from ..results import OURS, Results
from ..rows import Row, cost_text, layers_name, scale_place, size_name
from ..sqlite import suite as sqlite
from ..store import suite as store
from ..store import tables as store_tables
from . import cost, targets


def _grids(rows: list[Row]) -> Iterator[Table]:
    grids: dict[str, dict[str, dict[str, Row]]] = {}
    for row in rows:
        title, line, column = _place(row)
        if row.system == OURS[1] and row.system not in title + column:
            title += f", on {row.system}"
        grids.setdefault(title, {}).setdefault(line, {})[column] = row
    for title, lines in grids.items():
        columns = list(dict.fromkeys(column for line in lines.values() for column in line))
        table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
        table.add_column(no_wrap=True)
        table.add_column()
        for column in columns:
            table.add_column(column, justify="right")
        for line, cells in lines.items():
            found = [cells.get(column) for column in columns]
            table.add_row(
                line, "instr.", *(f"{row.instructions:,}" if row else "" for row in found)
            )
            times = [f"{row.ns / 1000:,.1f}" if row and row.ns is not None else "" for row in found]
            if any(times):
                table.add_row("", "µs", *times, style="dim")
        yield table


def _place(row: Row) -> tuple[str, str, str]:
    """The table, the line and the column of a row."""
    size = size_name(row.bytes or 0)
    if row.suite == "transfer":
        return f"transfer: {row.op}, {row.path}, {row.depth} servers", size, str(row.mode)
    if row.suite == "depth":
        return f"depth: {row.op} of {size}, by number of servers", str(row.path), str(row.depth)
    if row.suite == "layers":
        return f"layers: {row.op} of {size}", layers_name(row.depth), str(row.mode)
    if row.scale:
        return f"{row.suite}: {row.system}", *scale_place(row.suite, row.op, row.scale)
    if row.cold is not None:
        volume = "aligned" if row.aligned else "unaligned"
        column = f"{row.system}, cold" if row.cold else row.system
        return f"files: {row.op}, {volume} volume", size, column
    if row.suite in ("files", "postmark", "recovery"):
        return row.suite, row.op, row.system
    return f"{row.suite}: a round trip", size, row.op


def _table(title: str, heading: Sequence[str], lines: Iterable[Sequence[str]]) -> Table:
    columns = (Column(name, justify="right") for name in heading[1:])
    table = Table(heading[0], *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    table.min_width = len(title)
    for line in lines:
        table.add_row(*line)
    return table


def _ours(results: Results) -> Iterator[Table]:
    for suite, disk in DISKS.items():
        heading, *lines = ratios.table(results.where(suite=suite), titled=False)
        yield _table(f"jobs on {disk}: millions of instructions (ms)", heading, lines)
    heading, *lines = sqlite.table(results.where(suite=sqlite.NAME))
    yield _table("SQLite's speedtest1: millions of instructions (ms)", heading, lines)
    apart = (*DISKS, sqlite.NAME, queues.NAME, *store.SUITES)
    yield from _grids([row for row in results.rows if row.suite not in apart])
    for section in (*queues_report.sections(results), *store_tables.sections(results)):
        yield from (_table(each.title, each.heading, each.lines) for each in section.tables)
    for system in OURS:
        title = f"jobs: {system}, as a share of the better of vfat and ext4"
        yield _table(title, ratios.SUMMARY_HEADING, ratios.summary(results, system))
    judged = (each for each in targets.targets(results) if each.instructions.found is not None)
    yield _table("targets", targets.HEADING, (each.cells for each in judged))


def _theirs(stack: cost.OwnStack) -> Iterator[Table | str]:
    """What matters most comes last, where the terminal leaves it."""
    yield from _grids(stack.whole.where(suite="transfer").rows)
    if not stack.comparisons:
        jobs, paths = stack.whole.where(suite=ON_RAMDISK), stack.whole.names("path")
        lines = (
            [job, *(cost_text(jobs.one(op=job, path=path), whole_job=True) for path in paths)]
            for job in jobs.names("op")
        )
        yield _table("jobs: millions of instructions (ms)", ["Job", *paths], lines)
    for each in stack.comparisons:
        for table in (*cost.transfer_tables(each), *cost.job_tables(each)):
            yield _table(table.title, table.heading, table.lines)
    lists = {f"Not measured on {stack.title}": cost.gaps(stack)} | {
        f"The cost of {each.name} in {stack.title}": cost.points(each) for each in stack.comparisons
    }
    for title, points in lists.items():
        if points:
            yield "\n  ".join([f"{title}:", *points])
    yield from stack.notes


def show(rows: list[Row]) -> None:
    results = Results(rows)
    theirs = (part for stack in cost.own_stacks(results) for part in _theirs(stack))
    # A narrower console would cut digits off.
    console = Console(width=max(Console().width, 130), markup=False, emoji=False, highlight=False)
    for part in (*_ours(results.where(stack=None)), *theirs):
        if isinstance(part, str):
            console.print(part, soft_wrap=True)
        elif part.rows:
            console.print(part)
