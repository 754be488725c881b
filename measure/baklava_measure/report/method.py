"""What a report says of how its rows were taken."""

from statistics import median

from ..results import Results
from ..rows import SYSTEM_NAMES
from .parts import Section, Table

UNKNOWN = "not recorded"


def origin(results: Results) -> str:
    found = dict.fromkeys((row.version, row.host) for row in (*results.rows, *results.gaps))
    return " ".join(
        f"Baklava {version}, on {host}." if version and host else f"Version and host {UNKNOWN}."
        for version, host in found
    )


def _line(rows: Results) -> list[str]:
    counts = rows.numbers("samples")
    samples = " to ".join(f"{each:,}" for each in dict.fromkeys(counts[:1] + counts[-1:]))
    spreads = [row.spread for row in rows.rows if row.spread is not None]
    shown = [f"±{each(spreads):.0%}" if spreads else "" for each in (median, max)]
    return [f"{len(rows.rows):,}", samples or UNKNOWN, *shown]


def section(results: Results) -> Section:
    groups = dict.fromkeys((row.suite, row.system, row.stack) for row in results.rows)
    lines = [
        [
            suite,
            ", ".join(filter(None, [SYSTEM_NAMES.get(system, system), stack])),
            *_line(results.where(suite=suite, system=system, stack=stack)),
        ]
        for suite, system, stack in groups
    ]
    heading = "Suite", "System", "Rows", "Samples a row", "Spread, typical", "Spread, worst"
    points = [
        origin(results),
        "The machine is QEMU's software emulation of one processor. Instruction counts repeat,"
        " but for those on a disk. Times are the emulator's, and compare only within one run.",
        "A figure is the median of its samples. For a whole job a sample is a boot; for the rest it"
        " is one operation in one boot, so the spread leaves out how boots differ. A lookup's"
        " figure is a mean, and has no spread.",
        "The spread, after ±, is half the distance between the quartiles of the times. Plots show"
        " the quartiles as a band or a line. Those of three samples are the least and the most.",
    ]
    text = (
        "In tables a cost is guest instructions (microseconds ±spread), unless they say otherwise."
    )
    tables = [Table(heading, lines, words=2)] if lines else []
    return Section("How this was measured", text, tables=tables, points=points)
