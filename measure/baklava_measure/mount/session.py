"""One `baklava bench mount`: progress on stderr, then tables on stdout."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava import debian
from baklava.errors import BaklavaError
from baklava.machine import saving
from baklava.messages import say

from .. import programs, suites
from ..jobs.suite import ON_RAMDISK
from ..publish import write_text
from . import figures, processes, systems, trials
from .figures import Figures, Quantity
from .jobs import time_jobs
from .systems import System
from .trials import Contents

ROUNDS, JOB_ROUNDS, IDLE_SECONDS = 5, 3, 5
SETTLING_SECONDS = 2  # Longer than fat keeps metadata waiting.


def run(
    quick: bool,
    rivals: Collection[str],
    only: Sequence[str],
    json: Path | None,
    markdown: Path | None,
) -> None:
    """`only` names jobs, and then nothing else is measured."""
    for option, path in ("--json", json), ("--markdown", markdown):
        if path:
            saving.check_destinations({"figures": path}, option)
    if markdown and markdown.suffix != ".md":
        raise BaklavaError(f"--markdown: {markdown} does not end in .md")
    debian.require("bench-mount")
    (workload,) = suites.plan([ON_RAMDISK], quick, only)
    ours = systems.baklava()
    appliances = [ours, *([systems.guestmount()] if systems.GUESTMOUNT in rivals else [])]
    for_jobs = [ours, *([systems.fuse2fs()] if systems.FUSE2FS in rivals else [])]
    systems.build_programs()
    processes.adopt_daemons()
    found = Figures()
    if not only:
        _measure(found, appliances, systems.pass_through(), quick)
    if only or len(for_jobs) > 1 or not quick:
        _measure_jobs(found, for_jobs, [case.op for case in workload.cases], quick)
    print(found.tables(), end="")
    if json:
        write_text("--json", json, found.json())
    if markdown:
        write_text("--markdown", markdown, found.markdown())


def _measure_jobs(found: Figures, mounts: list[System], jobs: list[str], quick: bool) -> None:
    rounds = 1 if quick else JOB_ROUNDS
    for number in range(1, rounds + 1):
        for system in mounts:
            say(f"[{number}/{rounds}] jobs: {system.name}")
            found.add_jobs(system.name, time_jobs(system, jobs, repeating=number == 1))


def _measure(found: Figures, appliances: list[System], pass_through: System, quick: bool) -> None:
    """The systems take turns, so that a change in the host's load meets them all."""
    rounds, idle_seconds = (1, 1) if quick else (ROUNDS, IDLE_SECONDS)
    with TemporaryDirectory() as folder:
        work, directory = Path(folder), Path(folder, "mount")
        directory.mkdir()
        contents = Contents.make(work)
        for system in appliances:
            # This builds guestmount's appliance, and brings all programs into the host's cache.
            say(f"warming up: {system.name}")
            with system.mounted(contents.image, directory):
                pass
        for number in range(1, rounds + 1):
            for system in appliances:
                say(f"[{number}/{rounds}] {system.name}")
                found.add(system.name, _appliance(system, contents, directory, idle_seconds))
            say(f"[{number}/{rounds}] {pass_through.name}")
            found.add(pass_through.name, _pass_through(pass_through, contents, directory))


def _appliance(
    system: System, contents: Contents, directory: Path, idle_seconds: float
) -> dict[Quantity, float]:
    with TemporaryDirectory() as folder:
        image = Path(folder, contents.image.name)
        trials.warm_copy(contents.image, image)
        with system.mounted(image, directory) as seconds:
            sample = {figures.MOUNT: seconds}
            sample[figures.READ] = trials.read_large(directory, contents)
            sample[figures.LISTING] = trials.list_tree(directory)
            sample[figures.POSTMARK] = trials.postmark(directory)
            time.sleep(SETTLING_SECONDS)
            pids = processes.descendants()
            sample[figures.IDLE] = processes.share_of_a_core(pids, idle_seconds)
            sample[figures.MEMORY] = processes.peak_bytes(pids)
        programs.run("fsck.fat", "-n", image)
    return sample


def _pass_through(system: System, contents: Contents, directory: Path) -> dict[Quantity, float]:
    with TemporaryDirectory() as folder:
        trials.warm_copy(contents.folder / trials.LARGE, Path(folder, trials.LARGE))
        with system.mounted(Path(folder), directory):
            return {figures.READ: trials.read_large(directory, contents)}
