"""The performance targets, and how a set of rows stands against them."""

from collections.abc import Iterator
from itertools import pairwise

from baklava.sizes import KIB, MIB

from ..jobs import ratios
from ..jobs.suite import CORE, ON_RAMDISK
from ..queues import report as queues
from ..results import INSTRUCTIONS, MEASURES, NATIVE, TIME, Results
from ..rows import EXT4, FUSE, TMPFS, VFAT, Row, scale_name, size_name
from ..sqlite import suite as sqlite
from ..stacks import BARE_DEPTH
from ..store import targets as store
from ..suites import LAYERED_DEPTH
from .checks import Check, Target

# On instructions and on time, for the geometric mean of the core jobs and for the worst of them.
JOB_LIMITS = {"geometric mean": (0.25, 0.6), "worst": (0.7, 1.1)}
TRANSFER_LIMITS = {
    1: (0.15, 0.5),
    200: (0.15, 0.5),
    4 * KIB: (0.45, 0.8),
    64 * KIB: (0.75, 1.0),
    MIB: (0.75, 1.0),
}
# By operation: the limits on instructions and on time, and whose time that is a share of.
NAME_LIMITS = {
    "fstat": (0.15, 0.5, VFAT),
    "stat": (0.6, 0.15, FUSE),
    "open_close": (0.6, 0.15, FUSE),
    "open_read_close": (0.6, 0.15, FUSE),
    "readdir": (0.3, None, VFAT),
    "unlink": (0.3, None, VFAT),
    "create": (0.1, 0.5, VFAT),
    "transaction": (0.1, 0.5, VFAT),
    "create_5000": (0.01, 0.1, VFAT),
}
CALL_LIMIT = 180
BATCH_LIMIT = 0.7
LAYERS_LIMIT = 1.02
SCALING_LIMIT = 1.3
LOOKUP_LIMIT = 1.5
RECOVERY_MILLISECONDS = 100

HEADING = ("Job, or warm operation", "As a share of", "Instructions", "Time", "Target")


def case_name(row: Row) -> str:
    if row.suite == "postmark":
        return "PostMark transaction"
    name = f"{row.op} {size_name(row.bytes)}" if row.bytes else row.op
    if row.scale:
        return f"{name}, {scale_name(row.suite, row.scale)}"
    return f"{name}, unaligned" if row.aligned is False else name


def workloads(results: Results, system: str) -> list[Row]:
    """The warm rows that Linux can have too."""
    rows = results.where(system=system).rows
    return [row for row in rows if row.suite in ("files", "postmark") and not row.cold]


def counterpart(results: Results, row: Row, system: str) -> Row | None:
    same = ("suite", "op", "bytes", "cold", "aligned", "scale")
    return results.one(system=system, **{key: getattr(row, key) for key in same})


def _jobs(results: Results, system: str) -> Iterator[Target]:
    rows = results.where(suite=ON_RAMDISK)
    if not rows.where(system=system):
        return
    found = zip(*(ratios.mean_and_worst(rows, system, CORE, by) for by in MEASURES), strict=True)
    for (name, limits), shares in zip(JOB_LIMITS.items(), found, strict=True):
        yield Target(f"core jobs, {name}", "the better of vfat, ext4", *map(Check, shares, limits))
    _, worst = ratios.mean_and_worst(rows, system, CORE, INSTRUCTIONS, [TMPFS])
    yield Target("core jobs, worst beside tmpfs", "Linux tmpfs", Check(worst, 1))


def _sqlite(results: Results) -> Iterator[Target]:
    rows = results.where(suite=sqlite.NAME)
    for op in rows.where(system=NATIVE).names("op"):
        if sqlite.peer(op) == EXT4:
            name = f"speedtest1, {sqlite.TITLES.get(op, op)}"
            yield Target(name, "Linux ext4", Check(sqlite.share(rows, op), 1))


def _against_linux(results: Results, system: str) -> Iterator[Target]:
    for row in workloads(results, system):
        if row.aligned is False:
            continue
        if row.op in NAME_LIMITS:
            instructions, time, peer = NAME_LIMITS[row.op]
        elif row.bytes in TRANSFER_LIMITS:
            instructions, time, peer = *TRANSFER_LIMITS[row.bytes], VFAT
        else:
            continue
        counted = Check(INSTRUCTIONS.ratio(row, counterpart(results, row, VFAT)), instructions)
        share = TIME.ratio(row, counterpart(results, row, peer))
        timed = Check(share, time, "of FUSE" if peer == FUSE else "") if time else None
        yield Target(case_name(row), "Linux vfat", counted, timed)


def _batch(ours: Results) -> Iterator[Target]:
    batches = ours.where(op="read_batch", path="direct")
    if ring := batches.one(mode="ring"):
        calls = batches.one(mode="string")
        checks = (Check(measure.ratio(ring, calls), BATCH_LIMIT) for measure in MEASURES)
        yield Target("32 reads of 4 KiB on a ring", "32 string calls", *checks)


def _layers(ours: Results) -> Iterator[Target]:
    reads = ours.where(suite="layers")
    for row in reads.where(depth=LAYERED_DEPTH).rows:
        bare = reads.one(mode=row.mode, depth=BARE_DEPTH)
        check = Check(INSTRUCTIONS.ratio(row, bare), LAYERS_LIMIT)
        yield Target(f"{case_name(row)}, {row.mode}, by view, audit, access", "FAT alone", check)


def _scaling(ours: Results) -> Iterator[Target]:
    scaling = ours.where(suite="scaling")
    for row in scaling.rows:
        if row.scale != "base":
            base = scaling.one(op=row.op, bytes=row.bytes, scale="base")
            check = Check(INSTRUCTIONS.ratio(row, base), SCALING_LIMIT)
            yield Target(case_name(row), "the base case", check)


def _lookups(ours: Results) -> Iterator[Target]:
    lookups = ours.where(suite="lookups")
    for op in lookups.names("op"):
        for smaller, row in pairwise(lookups.where(op=op).rows):
            check = Check(INSTRUCTIONS.ratio(row, smaller), LOOKUP_LIMIT)
            yield Target(case_name(row), str(smaller.scale), check)


def _recovery(ours: Results) -> Iterator[Target]:
    """Where instructions are counted, the guest's clock gives each a nanosecond."""
    for row in ours.where(suite="recovery").rows:
        checks = (
            Check(ns and ns / 1e6, RECOVERY_MILLISECONDS) for ns in (row.instructions, row.ns)
        )
        yield Target(f"{row.op}, in ms of guest time", "", *checks)


def targets(results: Results) -> list[Target]:
    """Those whose operation was measured. They are about our own stacks on our own kernel."""
    results = results.where(stack=None)
    ours = results.where(system=NATIVE)
    calls = [
        Target("empty IPC round trip", "", Check(row.instructions, CALL_LIMIT))
        for row in ours.where(suite="ipc", op="call").rows
    ]
    return [
        *_jobs(results, NATIVE),
        *_sqlite(results),
        *_against_linux(results, NATIVE),
        *calls,
        *_batch(ours),
        *_layers(ours),
        *_scaling(ours),
        *_lookups(ours),
        *_recovery(ours),
        *queues.targets(results),
        *store.targets(results),
    ]
