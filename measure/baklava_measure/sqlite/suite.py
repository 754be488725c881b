"""SQLite's speedtest1, on two formats and with both of SQLite's journals."""

from collections.abc import Iterator

from ..results import INSTRUCTIONS, MEASURES, NATIVE, Measure, Results
from ..rows import EXT4, SYSTEM_NAMES, VFAT, cost_text
from ..workloads import Trial, Volume, Workload

NAME = "sqlite"
PROGRAM = "speedtest1"
SIZE, QUICK_SIZE = 25, 5  # speedtest1's own default is 100.

TITLES = {
    "ext4": "ext4, rollback journal",
    "ext4_wal": "ext4, WAL",
    "fat": "FAT, rollback journal",
    "fat_wal": "FAT, WAL",
}


def workloads(quick: bool) -> Iterator[Workload]:
    for op in TITLES:
        format_name, _, journal = op.partition("_")
        options = (
            *("--verify", "--size", str(QUICK_SIZE if quick else SIZE)),
            *(("--journal", journal) if journal else ()),
            "/speedtest1.db",
        )
        volume = Volume(format=format_name)
        yield Workload(NAME, f"{NAME}, {op}", [Trial(op, op)], volume, False, PROGRAM, options)


def peer(op: str) -> str:
    """Linux on the same format."""
    return EXT4 if op.startswith("ext4") else VFAT


def share(rows: Results, op: str, measure: Measure = INSTRUCTIONS) -> float | None:
    return measure.ratio(rows.one(system=NATIVE, op=op), rows.one(system=peer(op), op=op))


def table(rows: Results) -> list[list[str]]:
    """A heading, then millions of instructions (milliseconds) for each run."""
    ops = rows.names("op")
    columns = [["Volume and journal", *(TITLES.get(op, op) for op in ops)]]
    for system in rows.names("system"):
        costs = (cost_text(rows.one(system=system, op=op), whole_job=True) for op in ops)
        columns.append([SYSTEM_NAMES.get(system, system), *costs])
    for measure, title in zip(MEASURES, ("Instr. share", "Time share"), strict=True):
        if any(shares := [share(rows, op, measure) for op in ops]):
            columns.append([title, *(f"{each:.2f}" if each else "" for each in shares)])
    return [list(line) for line in zip(*columns, strict=True)]
