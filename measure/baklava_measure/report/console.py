"""Rows as tables on stdout."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from ..jobs import ratios
from ..jobs.suite import DISKS
from ..results import OURS, Results
from ..rows import Row, layers_name, scale_place, size_name
from . import targets


def _grids(rows: list[Row]) -> Iterator[Table]:
    grids: dict[str, dict[str, dict[str, Row]]] = {}
    for row in rows:
        title, line, column = _place(row)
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
    for line in lines:
        table.add_row(*line)
    return table


def show(rows: list[Row]) -> None:
    results, tables = Results(rows), []
    for suite, disk in DISKS.items():
        heading, *lines = ratios.table(results.where(suite=suite), titled=False)
        tables.append(_table(f"jobs on {disk}: millions of instructions (ms)", heading, lines))
    tables += _grids([row for row in rows if row.suite not in DISKS])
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
