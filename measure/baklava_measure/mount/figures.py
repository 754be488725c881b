"""The samples of `bench mount`, their targets, and both as JSON and Markdown."""

import json
import operator
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import geometric_mean, median

from baklava.sizes import MIB

from ..jobs.suite import CORE, GROUPS, TITLES
from .systems import BAKLAVA, COPYING, FUSE2FS, GUESTMOUNT, MCOPY, PASS_THROUGH
from .volumes import EXFAT, EXT4, FAT, HUGE, KINDS, QCOW2, Kind

VERSION = 2


@dataclass(frozen=True)
class Quantity:
    key: str  # in JSON, where it is in the unit that this names
    title: str
    scale: float  # from that unit to the title's
    decimals: int

    def show(self, value: float) -> str:
        return f"{value * self.scale:,.{self.decimals}f}"


MOUNT = Quantity("mount_seconds", "Mount, s", 1, 2)
MEMORY = Quantity("peak_bytes", "Peak memory, MiB", 1 / MIB, 0)
READ = Quantity("read_bytes_per_second", "Read 64 MiB, MB/s", 1e-6, 0)
LISTING = Quantity("listing_seconds", "`ls -lR` of 2,000 files, ms", 1000, 0)
POSTMARK = Quantity("transactions_per_second", "PostMark, transactions a second", 1, 0)
IDLE = Quantity("idle_share_of_a_core", "CPU when idle, % of a core", 100, 1)
QUANTITIES = MOUNT, MEMORY, READ, LISTING, POSTMARK, IDLE
PUT = Quantity("put_seconds", "`put`, s", 1, 2)
PUT_DURABLY = Quantity("durable_put_seconds", "`put`, until the disk has it, s", 1, 2)
GET = Quantity("get_seconds", "`get`, s", 1, 2)

_COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    title: str
    quantity: Quantity
    over: str  # The figure is this system's median, divided by that of `under` or else as shown.
    under: str | None
    sign: str
    limit: float


def _beside_guestmount(kind: Kind) -> tuple[Target, Target]:
    ours, theirs = kind.label(BAKLAVA), kind.label(GUESTMOUNT)
    return (
        Target(f"{kind.title}: mount, times as fast as guestmount", MOUNT, theirs, ours, "≥", 15),
        Target(f"{kind.title}: read, times as fast as guestmount", READ, ours, theirs, "≥", 10),
    )


TARGETS = (
    *(target for kind in (FAT, EXFAT, EXT4, QCOW2) for target in _beside_guestmount(kind)),
    Target("Peak memory, share of guestmount's", MEMORY, BAKLAVA, GUESTMOUNT, "≤", 0.2),
    Target("Read, share of the pass-through's speed", READ, BAKLAVA, PASS_THROUGH, "≥", 0.7),
    Target("`ls -lR`, times as fast as guestmount", LISTING, GUESTMOUNT, BAKLAVA, "≥", 3),
    Target("PostMark, times as fast as guestmount", POSTMARK, BAKLAVA, GUESTMOUNT, "≥", 10),
    Target("CPU when idle, % of a core", IDLE, BAKLAVA, None, "<", 2),
    Target(f"{HUGE.title}: mount, s", MOUNT, HUGE.label(BAKLAVA), None, "≤", 2),
    Target(f"{HUGE.title}: peak memory, MiB", MEMORY, HUGE.label(BAKLAVA), None, "≤", 128),
    Target("`put` of 1 GiB, times as long as mcopy", PUT, COPYING, MCOPY, "≤", 2),
    Target("`get` of 1 GiB, times as long as mcopy", GET, COPYING, MCOPY, "≤", 2),
)


@dataclass(frozen=True)
class Verdict:
    title: str
    sign: str
    limit: float
    found: float

    @property
    def met(self) -> bool:
        return bool(_COMPARISONS[self.sign](self.found, self.limit))

    @property
    def cells(self) -> list[str]:
        limit = f"{self.sign} {self.limit:g}"
        return [self.title, f"{self.found:.3g}", limit, "met" if self.met else "**missed**"]


def _table(heading: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it reads in a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(heading, *rows, strict=True)]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    lines = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        for row in (heading, rule, *rows)
    )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


class Figures:
    def __init__(self) -> None:
        self._samples: dict[str, dict[Quantity, list[float]]] = defaultdict(dict)
        self._jobs: dict[str, dict[str, list[float]]] = defaultdict(dict)

    def add(self, system: str, sample: dict[Quantity, float]) -> None:
        for quantity, value in sample.items():
            self._samples[system].setdefault(quantity, []).append(value)

    def add_jobs(self, system: str, seconds: dict[str, float]) -> None:
        for job, value in seconds.items():
            self._jobs[system].setdefault(job, []).append(value)

    def _share_of_fuse2fs(self, kind: Kind, jobs: Collection[str]) -> float | None:
        """The geometric mean of the shares of the best times, if all of `jobs` were measured."""
        ours, theirs = (self._jobs.get(system, {}) for system in (kind.label(BAKLAVA), FUSE2FS))
        if any(job not in ours or job not in theirs for job in jobs):
            return None
        return geometric_mean(min(ours[job]) / min(theirs[job]) for job in jobs)

    def _job_table(self) -> str:
        kinds = [kind for kind in (FAT, EXT4) if kind.label(BAKLAVA) in self._jobs]
        compared = kinds if FUSE2FS in self._jobs else []

        def shares(jobs: Collection[str]) -> list[str]:
            found = (self._share_of_fuse2fs(kind, jobs) for kind in compared)
            return [f"{share:.2f}" for share in found if share]

        rows = []
        for group, jobs in GROUPS.items():
            for job in (job for job in jobs if job in self._jobs[kinds[0].label(BAKLAVA)]):
                best = [f"{1000 * min(times[job]):,.1f}" for times in self._jobs.values()]
                rows.append([TITLES[job], *best, *shares([job])])
            if means := shares(jobs):
                title = f"**Geometric mean of the {group} jobs**"
                rows.append([title, *[""] * len(self._jobs), *means])
        systems = [*(kind.title for kind in kinds), *([FUSE2FS] if compared else [])]
        return _table(
            ["Job, best time in ms", *systems, *(f"Share, {kind.title}" for kind in compared)], rows
        )

    def _table_of_kinds(self) -> str:
        quantities = MOUNT, READ, MEMORY
        rows = [
            [
                f"{kind.title}, {system}",
                *(self._cell(kind.label(system), each) for each in quantities),
            ]
            for kind in KINDS.values()
            for system in (BAKLAVA, GUESTMOUNT)
            if kind is not FAT and kind.label(system) in self._samples
        ]
        return _table(["", *(each.title for each in quantities)], rows) if rows else ""

    def _table_of(self, title: str, names: list[str], quantities: Collection[Quantity]) -> str:
        systems = [name for name in names if name in self._samples]
        rows = [
            [quantity.title, *(self._cell(system, quantity) for system in systems)]
            for quantity in quantities
        ]
        return _table([title, *systems], rows) if systems else ""

    def verdicts(self) -> list[Verdict]:
        """Of the targets whose systems were measured."""
        verdicts = []
        for target in TARGETS:
            if all(name in self._samples for name in (target.over, target.under) if name):
                found = median(self._samples[target.over][target.quantity])
                if target.under:
                    found /= median(self._samples[target.under][target.quantity])
                else:
                    found *= target.quantity.scale
                verdicts.append(Verdict(target.title, target.sign, target.limit, found))
        for kind in FAT, EXT4:
            if share := self._share_of_fuse2fs(kind, CORE):
                title = f"{kind.title}: core jobs, share of fuse2fs's time"
                verdicts.append(Verdict(title, "≤", 1, share))
        return verdicts

    def tables(self) -> str:
        targets = [verdict.cells for verdict in self.verdicts()]
        parts = [
            self._table_of(FAT.title, [BAKLAVA, GUESTMOUNT, PASS_THROUGH], QUANTITIES),
            self._table_of_kinds(),
            self._job_table() if self._jobs else "",
            self._table_of("A tree of 1 GiB", [COPYING, MCOPY], (PUT, PUT_DURABLY, GET)),
            _table(["Target", "Found", "Limit", "Verdict"], targets) if targets else "",
        ]
        return "\n".join(filter(None, parts))

    def _cell(self, system: str, quantity: Quantity) -> str:
        if not (values := self._samples[system].get(quantity)):
            return ""
        least, middle, most = (quantity.show(choose(values)) for choose in (min, median, max))
        return middle if least == most else f"{middle} ({least} to {most})"

    def markdown(self) -> str:
        medians = "Where there were several rounds, a cell has their median and their range.\n"
        return (
            "# Figures for `mount`\n\n"
            "Written by `baklava bench mount --markdown`, by"
            " [this method](mount.md).\n"
            f"{medians if self._samples else ''}\n{self.tables()}"
        )

    def json(self) -> str:
        samples = {
            system: {quantity.key: values for quantity, values in quantities.items()}
            for system, quantities in self._samples.items()
        }
        targets = [
            {
                "target": verdict.title,
                "found": verdict.found,
                "limit": verdict.limit,
                "met": verdict.met,
            }
            for verdict in self.verdicts()
        ]
        document = {"version": VERSION, "samples": samples, "jobs": self._jobs, "targets": targets}
        return json.dumps(document, indent=2) + "\n"
