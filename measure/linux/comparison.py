"""Runs workloads on Linux: on vfat, and on a FUSE pass-through over vfat."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from io import BytesIO
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from baklava.errors import BaklavaError, Status
from baklava.locations import ROOT
from baklava.machine import Streams, qemu
from baklava.machine.memory import Memory
from baklava.machine.session import Session
from baklava.messages import say
from baklava.sizes import GIB, KIB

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
    kernel = package.fetch(BUILT / "kernels")
    build = [sys.executable, "-m", "SCons", "-Q", "linux"]
    run = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    if run.returncode != 0:
        raise BaklavaError(f"can't build the programs for Linux\n{run.stderr}", Status.FAILURE)
    return kernel


def plan(workloads: Sequence[Workload]) -> list[Job]:
    """FUSE is slow, so it runs only the plain, warm operations of `files`."""
    jobs = []
    for workload in workloads:
        jobs.append(Job("vfat", workload))
        warm = [trial for trial in workload.cases if not trial.cold]
        if warm and workload.suite == "files" and workload.volume.aligned and not workload.lengthy:
            jobs.append(Job("fuse", replace(workload, cases=warm)))
    return jobs


def measure(jobs: Sequence[Job], kernel: Path) -> Iterator[Row]:
    """Short operations are timed with the host to themselves.

    The lengthy jobs count instructions on a second processor meanwhile, if there is one.
    """
    for lengthy in (False, True):
        if group := [job for job in jobs if job.workload.lengthy == lengthy]:
            side_by_side = lengthy and len(os.sched_getaffinity(0)) > 1
            yield from rows(group, *_boot_twice(group, kernel, side_by_side))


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
            files[f"volume{index}"] = image.read_bytes().rstrip(b"\0")  # A ramdisk starts as zeros.
            words = [job.file_system, f"/dev/ram{index}", f"/volume{index}"]
            script.append(" ".join([*words, *job.workload.arguments]))
    files["script"] = "".join(f"{line}\n" for line in script).encode()
    return initramfs.build(["dev", "vfat", "fuse"], files)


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


def _boot_twice(jobs: Sequence[Job], kernel: Path, side_by_side: bool) -> list[str]:
    modules = [kernel / name for name in package.MODULES if (kernel / name).exists()]
    with TemporaryDirectory() as folder:
        initrd = Path(folder, "initramfs")
        initrd.write_bytes(archive(jobs, [BUILT / name for name in PROGRAMS], modules))
        loading = (
            *("-kernel", str(kernel / package.KERNEL), "-initrd", str(initrd)),
            *("-append", COMMAND_LINE),
        )
        boots = [
            (_Console("instructions", jobs), (*loading, *runner.COUNT_INSTRUCTIONS)),
            (_Console("time", jobs), loading),
        ]
        # These threads are daemons, so an interrupt ends the command, and QEMU with it, at once.
        with ThreadPool(2 if side_by_side else 1) as pool:
            return pool.starmap(_boot, boots, chunksize=1)


def _boot(console: _Console, qemu_arguments: tuple[str, ...]) -> str:
    settings = runner.settings(qemu_arguments)
    with closing(Memory(MEMORY, {})) as memory, qemu.start(settings, memory) as process:
        session = Session(process, Streams(stdout=console), "Kernel panic", framed=False)
        outcome = session.run(settings.timeout)
    text = console.getvalue().decode(errors="replace")
    if outcome.status != Status.SUCCESS:
        ending = "\n".join(text.splitlines()[-5:])
        raise BaklavaError(f"Linux failed: {outcome.problem}\n{ending}".strip(), outcome.status)
    return text
