"""What each suite measures, and on which stack."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.sizes import KIB, MIB

from . import stacks, workloads
from .jobs import suite as jobs
from .queues import suite as queues
from .sqlite import suite as sqlite
from .stacks import BARE_DEPTH, Table
from .store import suite as store
from .workloads import Volume, Workload

MODES = ("string", "registers", "fpage", "window", "mapped", "ring", "auto")
PATHS = ("direct", "proxied")
QUICK_SIZES = (1, 200, 4 * KIB, 64 * KIB, MIB)
ALL_SIZES = tuple(sorted({200, *(4**power for power in range(12))}))
FPAGE_SIZES = range(4 * KIB, MIB + 1)
DEPTHS = (1, 2, 4, 8)
LAYERED_DEPTH = len(stacks.layered())


@dataclass(frozen=True)
class Case:
    op: str
    bytes: int | None = None
    mode: str | None = None

    def samples(self, quick: bool) -> int:
        """Odd, so that the median is a sample. Long operations vary less, and get fewer."""
        fewest, most, budget = (3, 51, 512 * KIB) if quick else (9, 501, 8 * MIB)
        if self.op.startswith("recover"):
            return 3 if quick else 21
        if self.mode == "registers":  # One large transfer is thousands of calls already.
            fewest, budget = 1, 512 * KIB
        return max(fewest, min(most, budget // (self.bytes or 1))) | 1


@dataclass(frozen=True)
class Experiment:
    """The cases that share one stack, and so one boot."""

    suite: str
    cases: list[Case]
    path: str | None = None
    depth: int | None = None
    volume: Volume | None = None  # Without one, FAT formats a blank ramdisk.

    @property
    def title(self) -> str:
        if self.volume:
            return f"{self.suite}, FAT{self.volume.bits}"
        return f"{self.suite}, {self.path}, depth {self.depth}" if self.path else self.suite

    def stack(self, quick: bool, image: Path | None = None) -> Table:
        """The contents of a stack file."""
        if self.suite == "layers" and self.depth == LAYERED_DEPTH:
            servers = stacks.layered()
        else:
            servers = stacks.servers(self.depth or 1, bypass=self.path != "proxied")
        if image:
            servers["disk"] = {"type": "ramdisk", "image": str(image)}
        app: Table = {"program": "bench", "root": list(servers)[-1]}
        cases = [
            str(word)
            for case in self.cases
            for word in (case.op, case.mode or "-", case.bytes or 0, case.samples(quick))
        ]
        if self.suite == "recovery":
            apps = {"shell": app | {"args": [self.suite, *cases]}}
        elif self.path is None:
            echo = app | {"args": ["echo"], "daemon": True}
            apps = {"echo": echo, "shell": app | {"args": ["ipc", *cases]}}
        else:
            file = "/" if self.depth == 1 else "/data"  # a ramdisk's root is its one file
            apps = {"shell": app | {"args": [self.path, file, *cases]}}
        return {"server": servers, "app": apps}


def _ipc(quick: bool) -> Iterator[Experiment]:
    sizes = QUICK_SIZES if quick else ALL_SIZES
    strings = [Case("string", size) for size in sizes]
    mappings = [Case("map_unmap", size) for size in sizes if size in FPAGE_SIZES]
    yield Experiment("ipc", [Case("call"), *strings, *mappings])


def _transfer(quick: bool) -> Iterator[Experiment]:
    sizes = QUICK_SIZES if quick else ALL_SIZES
    cases = [Case(op, size, mode) for op in ("read", "write") for size in sizes for mode in MODES]
    cases += [Case("read_batch", 4 * KIB, mode) for mode in ("string", "ring")]
    for path in PATHS:
        yield Experiment("transfer", cases, path, depth=3)


def _depth(_quick: bool) -> Iterator[Experiment]:
    for path in PATHS:
        for depth in DEPTHS:
            if path == "direct" or depth > 1:  # a lone server has nothing to proxy for
                yield Experiment("depth", [Case("read", 4 * KIB, "string")], path, depth)


def _layers(_quick: bool) -> Iterator[Experiment]:
    cases = [Case("read", 4 * KIB, mode) for mode in ("string", "auto")]
    for depth in BARE_DEPTH, LAYERED_DEPTH:
        yield Experiment("layers", cases, "direct", depth)


def _recovery(_quick: bool) -> Iterator[Experiment]:
    """With the clusters that mkfs.fat chooses for 64 MiB."""
    for volume in Volume(cluster=2 * KIB), Volume(bits=32, cluster=512):
        yield Experiment("recovery", [Case(f"recover_fat{volume.bits}")], depth=3, volume=volume)


# Each takes `quick`.
SUITES: dict[str, Callable[[bool], Iterator[Experiment | Workload]]] = {
    jobs.ON_RAMDISK: jobs.on_ramdisk,
    jobs.ON_VIRTIO: jobs.on_virtio,
    sqlite.NAME: sqlite.workloads,
    "ipc": _ipc,
    "transfer": _transfer,
    "depth": _depth,
    "layers": _layers,
    "files": workloads.files,
    "postmark": workloads.postmark,
    "scaling": workloads.scaling,
    "lookups": workloads.lookups,
    "recovery": _recovery,
    queues.NAME: queues.workloads,
    store.JOBS: store.jobs_on_ramdisk,
    store.JOBS_VIRTIO: store.jobs_on_virtio,
    store.CREATES: store.creates,
    store.BRANCHES: store.branches,
}


def usual(quick: bool, native: bool, may_fetch: bool = False) -> list[str]:
    """Those that run if none is named. Only the native kernel restarts a server."""
    left_out = [*jobs.DISKS, "lookups", queues.NAME, *store.SUITES] if quick else []
    left_out += [] if native else ["recovery"]
    left_out += [] if may_fetch and not quick else [sqlite.NAME]
    return [name for name in SUITES if name not in left_out]


def plan(suites: list[str], quick: bool, only: Sequence[str] = ()) -> list[Experiment | Workload]:
    """`only` names the operations to keep, if not all."""
    for name in suites:
        if name not in SUITES:
            raise BaklavaError(
                f"there is no suite '{name}'; choose from {', '.join(SUITES)}, mount"
            )
    items = [item for name in dict.fromkeys(suites) for item in SUITES[name](quick)]
    only = [op for word in only for op in jobs.GROUPS.get(word, [word])]
    known = dict.fromkeys(case.op for item in items for case in item.cases)
    for op in only:
        if op not in known:
            raise BaklavaError(f"--only: no operation '{op}' here; choose from {', '.join(known)}")
    kept = (_keep(item, only or known) for item in items)
    return [item for item in kept if item.cases]


def _keep(item: Experiment | Workload, ops: Container[str]) -> Experiment | Workload:
    if isinstance(item, Workload):
        return replace(item, cases=[trial for trial in item.cases if trial.op in ops])
    return replace(item, cases=[case for case in item.cases if case.op in ops])
