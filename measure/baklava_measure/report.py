"""Rows of results, as JSON and as tables."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from rich import box
from rich.table import Table

from .suites import BARE_DEPTH, KIB, MIB

VFAT, EXT4, TMPFS, FUSE = (f"linux-{name}" for name in ("vfat", "ext4", "tmpfs", "fuse"))
SYSTEM_NAMES = {
    "baklava": "Baklava",
    "pistachio": "Baklava on Pistachio",
    VFAT: "Linux vfat",
    EXT4: "Linux ext4",
    TMPFS: "Linux tmpfs",
    FUSE: "Linux FUSE",
}


@dataclass(frozen=True)
class Row:
    """`instructions` and `ns` are for one operation, or one whole job."""

    system: str
    suite: str
    op: str
    bytes: int | None
    mode: str | None
    path: str | None
    depth: int | None
    instructions: int
    ns: int | None  # None with --counts.
    cold: bool | None = None  # The first access after `open`.
    aligned: bool | None = None  # Whether the volume's clusters start on pages.
    scale: str | None = None  # "base", the dimension that is ten times as big, or "100 files".


def to_json(rows: list[Row]) -> str:
    return json.dumps([asdict(row) for row in rows], indent=1) + "\n"


def tables(rows: list[Row]) -> Iterator[Table]:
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


def scale_name(suite: str, scale: str) -> str:
    return f"10x {scale}" if suite == "scaling" and scale != "base" else scale


def scale_place(suite: str, op: str, scale: str) -> tuple[str, str]:
    """The line and the column."""
    return (scale, op) if suite == "lookups" else (op, scale_name(suite, scale))


def layers_name(depth: int | None) -> str:
    return "FAT alone" if depth == BARE_DEPTH else "view, audit, access, FAT"


def size_name(count: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if count >= unit:
            return f"{count / unit:g} {name}"
    return f"{count} B"
