"""Each job's cost as a share of what it costs on Linux, and the tables of those shares."""

from collections.abc import Collection, Iterator, Sequence
from statistics import geometric_mean

from ..results import INSTRUCTIONS, MEASURES, OURS, Measure, Results
from ..rows import EXT4, SYSTEM_NAMES, TMPFS, VFAT, cost_text
from .suite import DISKS, GROUPS, TITLES

PEERS = (VFAT, EXT4)
SUMMARY_HEADING = (
    "Jobs",
    *("Instr., mean", "Instr., worst", "Time, mean", "Time, worst"),
    "Instr. of tmpfs, worst",
)


def share(
    rows: Results, system: str, job: str, measure: Measure, peers: Sequence[str] = PEERS
) -> float | None:
    """Of the best of `peers`, which must all have been measured. `rows` are those of one suite."""
    ours = rows.one(system=system, op=job)
    ratios = [measure.ratio(ours, rows.one(system=peer, op=job)) for peer in peers]
    return None if None in ratios else max(ratio or 0 for ratio in ratios)


def mean_and_worst(
    rows: Results,
    system: str,
    jobs: Collection[str],
    measure: Measure,
    peers: Sequence[str] = PEERS,
) -> tuple[float | None, float | None]:
    """The geometric mean. Neither is known unless every job's share is."""
    shares = [found for job in jobs if (found := share(rows, system, job, measure, peers))]
    return (geometric_mean(shares), max(shares)) if len(shares) == len(jobs) else (None, None)


def _show(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"


def table(rows: Results, titled: bool) -> list[list[str]]:
    """A heading, then millions of instructions (milliseconds) for each job of one suite."""
    systems, jobs = rows.names("system"), rows.names("op")
    columns = [["Job", *(TITLES.get(job, job) if titled else job for job in jobs)]]
    for system in systems:
        costs = (cost_text(rows.one(system=system, op=job), whole_job=True) for job in jobs)
        columns.append([SYSTEM_NAMES.get(system, system), *costs])
    for system in (name for name in OURS if name in systems):
        for measure, title in zip(MEASURES, ("Instr. share", "Time share"), strict=True):
            shares = [_show(share(rows, system, job, measure)) for job in jobs]
            if any(shares):
                columns.append([title if system == OURS[0] else f"{title}, {system}", *shares])
    return [list(line) for line in zip(*columns, strict=True)]


def summary(results: Results, system: str) -> Iterator[list[str]]:
    """Lines under SUMMARY_HEADING."""
    for suite, disk in DISKS.items():
        rows = results.where(suite=suite)
        for group, jobs in GROUPS.items():
            found = [each for by in MEASURES for each in mean_and_worst(rows, system, jobs, by)]
            _, of_tmpfs = mean_and_worst(rows, system, jobs, INSTRUCTIONS, [TMPFS])
            if any(found):
                yield [f"{len(jobs)} {group}, on {disk}", *map(_show, [*found, of_tmpfs])]
