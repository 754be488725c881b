"""Which workloads Linux runs, on which of its file systems, and in which boots."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from baklava import debian
from baklava.errors import BaklavaError, Status
from baklava.locations import INSTALLED, ROOT

from .. import runner
from ..rows import Row
from ..workloads import Workload
from . import machine, package
from .machine import Run


def prepare() -> Path:
    """Builds Linux's programs, and gives the folder with its kernel."""
    if INSTALLED:
        raise BaklavaError("--vs linux builds programs for Linux, so it works only in a checkout")
    debian.require("linux")
    kernel = package.fetch(machine.KERNELS)
    build = [sys.executable, "-m", "SCons", "-Q", "linux"]
    run = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    if run.returncode != 0:
        raise BaklavaError(f"can't build the programs for Linux\n{run.stderr}", Status.FAILURE)
    return kernel


def job_systems(virtio: bool, kernel: Path) -> dict[str, Callable[[Workload], runner.Boot]]:
    def booting(file_system: str, workload: Workload) -> runner.Boot:
        return partial(machine.boot, [Run(file_system, workload)], kernel)

    file_systems = ["vfat", "ext4", *([] if virtio else ["tmpfs"])]
    return {f"linux-{name}": partial(booting, name) for name in file_systems}


def plan(workloads: Sequence[Workload], quick: bool) -> list[Run]:
    """For single calls. Linux is slow, so it runs only what is compared. FUSE gets the plain, warm
    rows of files."""
    runs = []
    for workload in workloads:
        if workload.suite not in ("files", "postmark") or (quick and workload.lengthy):
            continue
        runs.append(Run("vfat", workload))
        warm = [trial for trial in workload.cases if not trial.cold]
        if warm and workload.suite == "files" and workload.volume.aligned and not workload.lengthy:
            runs.append(Run("fuse", replace(workload, cases=warm)))
    return runs


def measure(runs: Sequence[Run], kernel: Path, timing: bool) -> Iterator[Row]:
    """Short operations are timed with the host to themselves. The other boots go two at a time."""

    def count(group: Sequence[Run]) -> str:
        return machine.boot(group, kernel, runner.COUNT_INSTRUCTIONS, "instructions")

    def time(group: Sequence[Run]) -> str | None:
        return machine.boot(group, kernel, (), "time") if timing else None

    short = [run for run in runs if not run.workload.lengthy]
    lengthy = [[run] for run in runs if run.workload.lengthy]
    timed_alone = time(short) if short else None
    # These threads are daemons, so an interrupt ends the command, and QEMU with it, at once.
    with ThreadPool(min(2, len(os.sched_getaffinity(0)))) as pool:
        # Counting takes longest, so it starts first.
        counts = [pool.apply_async(count, (group,)) for group in lengthy]
        times = [pool.apply_async(time, (group,)) for group in lengthy]
        if short:
            yield from rows(short, pool.apply(count, (short,)), timed_alone)
        for group, counted, timed in zip(lengthy, counts, times, strict=True):
            yield from rows(group, counted.get(), timed.get())


def _parts(console: str) -> list[str]:
    """Each workload's output starts with its clock's rate."""
    start = "ticks_per_ms"
    return [start + part for part in console.split(start)[1:]]


def rows(runs: Sequence[Run], counted: str, timed: str | None) -> Iterator[Row]:
    times = _parts(timed) if timed else [None] * len(runs)
    for run, count, time in zip(runs, _parts(counted), times, strict=True):
        yield from runner.workload_rows(run.system, run.workload, count, time)
