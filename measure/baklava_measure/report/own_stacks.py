"""The sections on a user's stack."""

from collections.abc import Iterator
from dataclasses import replace

from ..jobs.suite import ON_RAMDISK
from ..results import Results
from ..rows import Row, cost_text
from . import cost, plots, transfers
from .cost import Comparison, OwnStack
from .parts import Plot, Section, Table

PATHS = (
    "Direct is the stack as its file has it. Proxied is the same with bypass = false, so that each"
    " server carries every call itself."
)
ONE_BOOT = "Each job was timed in only one boot, so trust its instructions more than its time."


def _by_path(rows: Results, jobs: list[str], paths: list[str]) -> dict[str, list[Row | None]]:
    return {path: [rows.one(path=path, op=job) for job in jobs] for path in paths}


def _cost(stack: OwnStack, comparison: Comparison, name: str) -> Section:
    without, drawn = comparison.name, []
    whole, bare = (each.where(suite=ON_RAMDISK) for each in (comparison.whole, comparison.bare))
    caveats = [ONE_BOOT] if any(row.ns and row.samples == 1 for row in whole.rows) else []
    if jobs := [job for job in whole.names("op") if bare.one(op=job)]:
        series, bases = (_by_path(rows, jobs, whole.names("path")) for rows in (whole, bare))
        svg = plots.ratios([*map(cost.job_title, jobs)], series, bases)
        drawn.append(Plot(f"{name}-jobs", f"Whole jobs, with and without {without}", svg))
    whole, bare = (
        each.where(suite="transfer", mode="auto") for each in (comparison.whole, comparison.bare)
    )
    if whole and bare:
        caption = f"One transfer in auto mode, with and without {without}"
        svg = plots.with_and_without(whole, bare, without)
        drawn.append(Plot(f"{name}-transfers", caption, svg))
    tables = [*cost.job_tables(comparison), *cost.transfer_tables(comparison)]
    text = " ".join([PATHS, *caveats, *stack.notes])
    return Section(f"The cost of {without}", text, drawn, tables, cost.points(comparison))


def _jobs(stack: OwnStack, name: str) -> Iterator[Section]:
    rows = stack.rows.where(suite=ON_RAMDISK)
    if not (jobs := rows.names("op")):
        return
    series = {
        f"{path}, without {cost.quoted(without)}" if without else path: found
        for without in (None, *rows.names("without"))
        for path, found in _by_path(rows.where(without=without), jobs, rows.names("path")).items()
    }
    titles = [*map(cost.job_title, jobs)]
    lines = [
        [title, *(cost_text(row, whole_job=True) for row in each)]
        for title, *each in zip(titles, *series.values(), strict=True)
    ]
    svg = plots.dots(titles, series)
    table = Table(["Job", *series], lines, "Figures: millions of instructions (ms)")
    timing = "Each job is timed from its first call to its last, with nothing warmed up."
    text = " ".join([timing, PATHS, *stack.notes])
    yield Section("Whole jobs", text, [Plot(f"{name}-jobs", "The cost of each job", svg)], [table])


def sections(stack: OwnStack, name: str) -> Iterator[Section]:
    """`name` starts the names of the plots."""
    found = [
        _cost(stack, comparison, f"{name}-cost{number if number > 1 else ''}")
        for number, comparison in enumerate(stack.comparisons, 1)
    ]
    text = " ".join(["pread, and pwrite over existing bytes.", PATHS, *stack.notes])
    found += [
        *transfers.copying_and_mapping(stack.whole, name),
        *transfers.modes(stack.whole, name, text),
        *_jobs(stack, name),
    ]
    if gaps := cost.gaps(stack):
        text = "These have no figure, and count in no mean."
        found.insert(len(stack.comparisons), Section("Not measured", text, points=gaps))
    for section in found:
        yield replace(section, title=f"{section.title} ({stack.title})")
