"""The store's targets."""

import re
from collections.abc import Iterator
from itertools import pairwise

from baklava.sizes import KIB

from ..jobs.ratios import mean_and_worst
from ..jobs.suite import TITLES
from ..report.checks import Check, Target
from ..results import INSTRUCTIONS, MEASURES, NATIVE, REQUESTS, TIME, Results
from ..rows import EXT4
from .creates import WORST_LOOKUP
from .suite import ADDING, BRANCHES, CREATE, CREATE_BLINDLY, CREATES, DISKS, FULL_CROWD, READS

REQUESTS_LIMIT, TIME_LIMIT = 1 / 39, 0.1
LOOKUP_READS = 2
JOBS_LIMIT = 1.06
SAME_LIMIT = 1.3  # For what should not grow at all, or only in proportion.
ADDED_KIB = 64


def _creates(rows: Results) -> Iterator[Target]:
    for row in rows.where(system=NATIVE).rows:
        if not str(row.scale).startswith(f"{FULL_CROWD} "):
            continue
        name = f"store: {row.op}, {row.scale}"
        if row.op in (CREATE, CREATE_BLINDLY):
            ext4 = rows.one(system=EXT4, op=CREATE, scale=row.scale)
            requests = Check(REQUESTS.ratio(row, ext4), REQUESTS_LIMIT, "in requests")
            yield Target(name, "Linux ext4", requests, Check(TIME.ratio(row, ext4), TIME_LIMIT))
        elif row.op == WORST_LOOKUP:
            yield Target(name, "", Check(row.requests, LOOKUP_READS, "requests"))


def _jobs(results: Results) -> Iterator[Target]:
    for suite, disk in DISKS.items():
        if (rows := results.where(suite=suite)).where(system=NATIVE):
            means = (
                mean_and_worst(rows, f"{NATIVE}-store", TITLES, by, [NATIVE]) for by in MEASURES
            )
            checks = (Check(mean, JOBS_LIMIT) for mean, _ in means)
            yield Target(f"store: jobs on {disk}, geometric mean", "our FAT", *checks)


def _branches(rows: Results) -> Iterator[Target]:
    diffs = [op for op in rows.names("op") if re.fullmatch(r"diff_[1-9]\d*", op)]
    for op in (*ADDING, *READS):
        for first, row in pairwise(rows.where(op=op).rows):
            check = Check(INSTRUCTIONS.ratio(row, first), SAME_LIMIT)
            yield Target(f"store: {op}, {row.scale}", str(first.scale), check)
            if row.added_bytes is not None:
                check = Check(row.added_bytes / KIB, ADDED_KIB, "KiB")
                yield Target(f"store: what a {op} adds, {row.scale}", "", check)
    for fewer, more in pairwise(diffs):
        for row in rows.where(op=more).rows[-1:]:
            ratio = INSTRUCTIONS.ratio(row, rows.one(op=fewer, scale=row.scale))
            times = int(more.removeprefix("diff_")) / int(fewer.removeprefix("diff_"))
            yield Target(f"store: {more}, {row.scale}", fewer, Check(ratio, SAME_LIMIT * times))


def targets(results: Results) -> Iterator[Target]:
    yield from _creates(results.where(suite=CREATES))
    yield from _jobs(results)
    yield from _branches(results.where(suite=BRANCHES, system=NATIVE))
