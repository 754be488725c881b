"""What a user's layers cost: each row of their stack beside that of the stack without them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from baklava.sizes import KIB

from ..jobs.suite import ON_RAMDISK, TITLES
from ..results import INSTRUCTIONS, MEASURES, NATIVE, OURS, TIME, Measure, Results
from ..rows import SYSTEM_NAMES, Row, cost_text, size_name
from .parts import Table

# What a stack may rightly answer, and what follows from that. Any other reason is a fault.
REFUSAL = re.compile(
    "(Permission denied|Read-only file system|No space left on device|File too large|[Qq]uota"
    " exceeded|not (supported|permitted|implemented)|Not (supported|owner)|not a tree)$"
    "|^it needs what|is too small, at"
)
TYPICAL_BYTES = 4 * KIB


def job_title(job: str) -> str:
    """On a user's stack the jobs have a folder of their own."""
    return TITLES.get(job, job).replace("in the root", "in one folder")


def quoted(without: str) -> str:
    return ", ".join(f"'{name}'" for name in without.split(", "))


@dataclass(frozen=True)
class Comparison:
    without: str
    whole: Results
    bare: Results

    @property
    def name(self) -> str:
        return quoted(self.without)

    def counterpart(self, row: Row) -> Row | None:
        same = ("suite", "op", "bytes", "mode", "path")
        return self.bare.one(**{key: getattr(row, key) for key in same})

    def ratio(self, row: Row | None, measure: Measure) -> float | None:
        return measure.ratio(row, row and self.counterpart(row))


@dataclass(frozen=True)
class OwnStack:
    """The rows of one stack file on one system."""

    title: str
    rows: Results

    @property
    def whole(self) -> Results:
        return self.rows.where(without=None)

    @property
    def comparisons(self) -> list[Comparison]:
        found = (
            Comparison(name, self.whole, self.rows.where(without=name))
            for name in self.rows.names("without")
        )
        return [each for each in found if any(map(each.counterpart, self.whole.rows))]

    @property
    def notes(self) -> list[str]:
        notes = self.rows.names("note")
        return list(dict.fromkeys(each for note in notes for each in re.split(r"(?<=\.) ", note)))


def own_stacks(results: Results) -> list[OwnStack]:
    rows = [*results.rows, *results.gaps]
    files = dict.fromkeys(row.stack_file for row in rows if row.stack)
    return [
        OwnStack(str(file) if system == NATIVE else f"{file}, {SYSTEM_NAMES[system]}", found)
        for file in files
        for system in OURS
        if (found := results.where(stack_file=file, system=system)) or found.gaps
    ]


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _job_point(comparison: Comparison, path: str) -> Iterator[str]:
    jobs = comparison.whole.where(suite=ON_RAMDISK, path=path).rows
    counted, timed = (
        {row.op: ratio for row in jobs if (ratio := comparison.ratio(row, measure))}
        for measure in MEASURES
    )
    if not counted:
        return
    text = f"Whole jobs, {path}: {_times(geometric_mean(counted.values()))} the instructions"
    text += f" and {_times(geometric_mean(timed.values()))} the time" if timed else ""
    worst = max(counted, key=counted.__getitem__)
    if len(counted) == 1:
        yield f"{text}, for {worst}."
    else:
        yield f"{text} (geometric mean of {len(counted)}); worst {worst}, {_times(counted[worst])}."


def _transfer_points(comparison: Comparison, path: str) -> Iterator[str]:
    typical = comparison.whole.where(suite="transfer", path=path, mode="auto", bytes=TYPICAL_BYTES)
    for row in typical.rows:
        if bare := comparison.counterpart(row):
            text = f"A {row.op} of {size_name(TYPICAL_BYTES)}, {path}: {row.instructions:,}"
            text += f" instructions in place of {bare.instructions:,}"
            if TIME.ratio(row, bare):
                text += f", and {TIME.of(row):,.1f} µs in place of {TIME.of(bare):,.1f}"
            yield f"{text}."


def points(comparison: Comparison) -> list[str]:
    paths = comparison.whole.names("path")
    return [
        *(point for path in paths for point in _job_point(comparison, path)),
        *(point for path in paths for point in _transfer_points(comparison, path)),
    ]


def job_tables(comparison: Comparison) -> Iterator[Table]:
    jobs = comparison.whole.where(suite=ON_RAMDISK)
    heading = "Job", "With", f"Without {comparison.name}", "Instructions", "Time"
    for path in jobs.names("path"):
        lines = [
            [
                job_title(row.op),
                *(cost_text(each, whole_job=True) for each in (row, comparison.counterpart(row))),
                *(_times(comparison.ratio(row, measure)) for measure in MEASURES),
            ]
            for row in jobs.where(path=path).rows
        ]
        yield Table(heading, lines, f"Jobs, {path}: millions of instructions (ms)")


def _added(comparison: Comparison, row: Row | None) -> str:
    if not row or not (bare := comparison.counterpart(row)):
        return ""
    return f"{INSTRUCTIONS.of(row) - INSTRUCTIONS.of(bare):+,.0f}"


def transfer_tables(comparison: Comparison) -> Iterator[Table]:
    transfers = comparison.whole.where(suite="transfer")
    for path in transfers.names("path"):
        rows, modes = transfers.where(path=path), transfers.names("mode")
        lines = [
            [
                f"{op} {size_name(size)}",
                *(_added(comparison, rows.one(op=op, bytes=size, mode=mode)) for mode in modes),
            ]
            for op in rows.names("op")
            for size in rows.where(op=op).numbers("bytes")
        ]
        title = f"Transfers, {path}: the instructions added by {comparison.name}"
        yield Table(["Transfer", *modes], lines, title)


def _cases(rows: list[Row], measured: Results) -> str:
    """Transfers in short: the sizes, and the modes unless all of them failed."""
    names = []
    for op in dict.fromkeys(row.op for row in rows):
        failed = [row for row in rows if row.op == op]
        if not (sizes := sorted({row.bytes for row in failed if row.bytes})):
            names.append(op)
            continue
        span = " to ".join(map(size_name, dict.fromkeys((sizes[0], sizes[-1]))))
        others = (measured.one(op=op, bytes=x.bytes, path=x.path, stack=x.stack) for x in failed)
        modes = "/".join(dict.fromkeys(str(row.mode) for row in failed))
        names.append(f"{op} of {span}" + (f" in {modes} mode" if any(others) else ""))
    return ", ".join(names)


def gaps(stack: OwnStack) -> list[str]:
    """Which rows have no figure, and why."""
    by_cause: dict[tuple[str | None, str | None], dict[str | None, list[Row]]] = {}
    for row in stack.rows.gaps:
        by_cause.setdefault((row.without, row.note), {}).setdefault(row.path, []).append(row)
    found = []
    for (without, why), by_path in by_cause.items():
        paths: dict[str, list[str]] = {}
        for path, rows in by_path.items():
            paths.setdefault(_cases(rows, stack.rows), []).append(str(path))
        for cases, where in paths.items():
            variant = " and ".join(where) + (f", without {quoted(without)}" if without else "")
            found.append(f"{cases} ({variant}): {why}")
    return found


def fault(results: Results) -> str | None:
    """Why the run has failed. A row that the stack merely refused is no reason."""
    if not results:
        return "nothing could be measured"
    for row in results.gaps:
        if not REFUSAL.search(row.note or ""):
            return f"some rows have no figure, since {row.stack} failed: {row.note}"
    return None
