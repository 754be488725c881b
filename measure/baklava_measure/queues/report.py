"""The suite's table and its target."""

from collections.abc import Iterator

from ..report.checks import Check, Target
from ..report.parts import Section, Table
from ..results import INSTRUCTIONS, MEASURES, NATIVE, Measure, Results
from ..rows import SYSTEM_NAMES, cost_text
from .suite import CASES, DEEP_READ, LINUX, NAME

DEEP_READ_LIMIT = 0.7


def _share(rows: Results, measure: Measure) -> float | None:
    return measure.ratio(rows.one(system=NATIVE), rows.one(system=LINUX))


def sections(results: Results) -> Iterator[Section]:
    rows = results.where(suite=NAME)
    systems = rows.names("system")
    compared = MEASURES if LINUX in systems else ()
    shares = ["Instr. share", "Time share"][: len(compared)]
    heading = ["Disk", "Request", *(SYSTEM_NAMES.get(each, each) for each in systems), *shares]
    lines = []
    for setup in rows.names("scale"):
        for op in rows.where(scale=setup).names("op"):
            case = rows.where(scale=setup, op=op)
            costs = (cost_text(case.one(system=system)) for system in systems)
            found = (f"{share:.2f}" if (share := _share(case, by)) else "" for by in compared)
            lines.append([setup, CASES[op].title if op in CASES else op, *costs, *found])
    if lines:
        text = (
            "Instructions (µs) for one request at a random place of a bare disk. Linux uses"
            " O_DIRECT, and io_uring at depth 32. A share is Baklava's cost over Linux's."
        )
        table = Table(heading, lines, "A bare disk: instructions (µs) for a request", words=2)
        yield Section("Queues", text, tables=[table])


def targets(results: Results) -> Iterator[Target]:
    reads = results.where(suite=NAME, op=DEEP_READ)
    for setup in reads.where(system=NATIVE).names("scale"):
        if setup.startswith("NVMe"):
            check = Check(_share(reads.where(scale=setup), INSTRUCTIONS), DEEP_READ_LIMIT)
            yield Target(f"read 4 KiB at depth 32, {setup}", "Linux io_uring", check)
