"""Runs workloads on Linux: on vfat, and on a FUSE pass-through over vfat."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from baklava.errors import BaklavaError, Status
from baklava.locations import INSTALLED, ROOT
from baklava.machine import Streams, qemu
from baklava.machine.memory import Memory
from baklava.machine.session import Session
from baklava.messages import say
from baklava.sizes import GIB, KIB, MIB

from .. import runner
from ..report import Row
from ..workloads import Workload
from . import initramfs, package

BUILT = ROOT / "build/linux"
PROGRAMS = ("init", "workload", "passthrough")
MEMORY = GIB  # Holds every volume, and all of it again in the page cache.

# no_timer_check: a busy host can make Linux think that its timer is broken.
COMMAND_LINE = "console=ttyS0 quiet panic=-1 mitigations=off nokaslr no_timer_check"


@dataclass(frozen=True)
class Job:
    file_system: str  # vfat or fuse
    workload: Workload


def prepare() -> Path:
    """Builds Linux's programs, and gives the folder with its kernel."""
    if INSTALLED:
        raise BaklavaError("--vs linux builds programs for Linux, so it works only in a checkout")
    kernel = package.fetch(BUILT / "kernels")
    build = [sys.executable, "-m", "SCons", "-Q", "linux"]
    run = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    if run.returncode != 0:
        raise BaklavaError(f"can't build the programs for Linux\n{run.stderr}", Status.FAILURE)
    return kernel


def plan(workloads: Sequence[Workload], quick: bool) -> list[Job]:
    """Linux is slow, so it runs only what is compared. FUSE gets the plain, warm rows of files."""
    jobs = []
    for workload in workloads:
        if workload.suite == "scaling" or (quick and workload.lengthy):
            continue
        jobs.append(Job("vfat", workload))
        warm = [trial for trial in workload.cases if not trial.cold]
        if warm and workload.suite == "files" and workload.volume.aligned and not workload.lengthy:
            jobs.append(Job("fuse", replace(workload, cases=warm)))
    return jobs


def measure(jobs: Sequence[Job], kernel: Path) -> Iterator[Row]:
    """Short operations are timed with the host to themselves. The other boots go two at a time."""
    short = [job for job in jobs if not job.workload.lengthy]
    lengthy = [[job] for job in jobs if job.workload.lengthy]
    timed_alone = _boot(short, kernel, counting=False) if short else ""
    # These threads are daemons, so an interrupt ends the command, and QEMU with it, at once.
    with ThreadPool(min(2, len(os.sched_getaffinity(0)))) as pool:
        # Counting takes longest, so it starts first.
        counted = [pool.apply_async(_boot, (group, kernel, True)) for group in lengthy]
        timed = [pool.apply_async(_boot, (group, kernel, False)) for group in lengthy]
        if short:
            yield from rows(short, pool.apply(_boot, (short, kernel, True)), timed_alone)
        for group, count, time in zip(lengthy, counted, timed, strict=True):
            yield from rows(group, count.get(), time.get())


def rows(jobs: Sequence[Job], counted: str, timed: str) -> Iterator[Row]:
    """From the console of each boot, where each workload's output starts with its clock's rate."""
    start = "ticks_per_ms"
    parts = [[start + part for part in text.split(start)[1:]] for text in (counted, timed)]
    for text, found in zip((counted, timed), parts, strict=True):
        if len(found) != len(jobs):
            ending = "\n".join(text.splitlines()[-5:])
            raise BaklavaError(f"Linux stopped early\n{ending}", Status.FAILURE)
    for job, *outputs in zip(jobs, *parts, strict=True):
        yield from runner.workload_rows(f"linux-{job.file_system}", job.workload, *outputs)


def archive(jobs: Sequence[Job], programs: Sequence[Path], modules: Sequence[Path]) -> bytes:
    """The initramfs, with the script that measure/linux/init.c follows."""
    files = {file.name: file.read_bytes() for file in (*programs, *modules)}
    options = {"brd.ko": f"rd_size={max(job.workload.volume.size for job in jobs) // KIB}"}
    script = [f"load /{module.name} {options.get(module.name, '')}" for module in modules]
    with TemporaryDirectory() as folder:
        image = Path(folder, "volume.img")
        for index, job in enumerate(jobs):
            job.workload.volume.make(image)
            files[f"volume{index}"] = _without_blank_end(image)
            words = [job.file_system, f"/dev/ram{index}", f"/volume{index}"]
            script.append(" ".join([*words, *job.workload.arguments]))
    files["script"] = "".join(f"{line}\n" for line in script).encode()
    return initramfs.build(["dev", "vfat", "fuse"], files)


def _without_blank_end(image: Path) -> bytes:
    """A ramdisk starts as zeros."""
    with image.open("rb") as file:
        blocks = list(iter(partial(file.read, MIB), b""))
    while blocks[-1] == bytes(MIB):
        blocks.pop()
    return b"".join(blocks)


class _Console(BytesIO):
    """Keeps what Linux prints, and shows how far it has come."""

    def __init__(self, title: str, jobs: Sequence[Job]) -> None:
        super().__init__()
        self._title = title
        self._unfinished_line = b""
        self._jobs = list(jobs)
        self._running = title

    def write(self, data: Any) -> int:
        *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
        for line in lines:
            text = line.decode(errors="replace").strip()
            if text.startswith("ticks_per_ms") and self._jobs:
                job = self._jobs.pop(0)
                self._running = f"linux-{job.file_system}: {job.workload.title}: {self._title}"
                say(self._running)
            elif text.startswith("... "):
                say(f"{self._running}: {text.removeprefix('... ')}")
        return super().write(data)


def _boot(jobs: Sequence[Job], kernel: Path, counting: bool) -> str:
    """What the console showed."""
    console = _Console("instructions" if counting else "time", jobs)
    modules = [kernel / name for name in package.MODULES if (kernel / name).exists()]
    with TemporaryDirectory() as folder, closing(Memory(MEMORY, {})) as memory:
        initrd = Path(folder, "initramfs")
        initrd.write_bytes(archive(jobs, [BUILT / name for name in PROGRAMS], modules))
        loading = ("-kernel", str(kernel / package.KERNEL), "-initrd", str(initrd))
        clock = runner.COUNT_INSTRUCTIONS if counting else ()
        settings = runner.settings((*loading, "-append", COMMAND_LINE, *clock))
        with qemu.start(settings, memory) as process:
            session = Session(process, Streams(stdout=console), "Kernel panic", framed=False)
            outcome = session.run(settings.timeout)
    text = console.getvalue().decode(errors="replace")
    if outcome.status != Status.SUCCESS:
        ending = "\n".join(text.splitlines()[-5:])
        raise BaklavaError(f"Linux failed: {outcome.problem}\n{ending}".strip(), outcome.status)
    return text
