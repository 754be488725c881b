"""One `baklava bench mount`: progress on stderr, then tables on stdout."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava import debian
from baklava.errors import BaklavaError
from baklava.machine import saving
from baklava.messages import say

from .. import suites
from ..jobs.suite import ON_RAMDISK
from ..report.publish import write_text
from . import copying, figures, processes, systems, trials
from .figures import Figures, Quantity
from .jobs import time_jobs
from .systems import System
from .volumes import EXT4, FAT, HUGE, KINDS, Kind

ROUNDS, JOB_ROUNDS, IDLE_SECONDS = 5, 3, 5
SETTLING_SECONDS = 2  # Longer than a format keeps metadata waiting.


def run(
    quick: bool,
    rivals: Collection[str],
    only: Sequence[str],
    volumes: Collection[str],
    json: Path | None,
    markdown: Path | None,
) -> None:
    """`only` names jobs or the copying, and then nothing else is measured."""
    for option, path in ("--json", json), ("--markdown", markdown):
        if path:
            saving.check_destinations({"figures": path}, option)
    if markdown and markdown.suffix != ".md":
        raise BaklavaError(f"--markdown: {markdown} does not end in .md")
    found = Figures()
    jobs = [name for name in only if name != copying.NAME]
    if jobs or not only:
        _measure_mounts(found, quick, rivals, jobs, volumes)
    if systems.MCOPY in rivals or copying.NAME in only:
        copying.measure(found, systems.MCOPY in rivals, quick)
    print(found.tables(), end="")
    if json:
        write_text("--json", json, found.json())
    if markdown:
        write_text("--markdown", markdown, found.markdown())


def _measure_mounts(
    found: Figures,
    quick: bool,
    rivals: Collection[str],
    only: Sequence[str],
    volumes: Collection[str],
) -> None:
    debian.require("bench-mount")
    (workload,) = suites.plan([ON_RAMDISK], quick, only)
    kinds = [kind for name, kind in KINDS.items() if name in volumes or not volumes]
    ours = systems.baklava()
    for_jobs = {kind.label(ours.name): (ours, kind) for kind in (FAT, EXT4) if kind in kinds}
    if not for_jobs and (only or systems.FUSE2FS in rivals):
        raise BaklavaError("--volume: the jobs run only on fat and ext4")
    if systems.FUSE2FS in rivals:
        for_jobs[systems.FUSE2FS] = systems.fuse2fs(), EXT4
    guestmounts = {
        kind: systems.guestmount(kind.image_format)
        for kind in kinds
        if systems.GUESTMOUNT in rivals and kind is not HUGE
    }
    systems.build_programs()
    processes.adopt_daemons()
    if not only:
        _measure(found, kinds, guestmounts, quick)
    if only or systems.FUSE2FS in rivals or not quick:
        _measure_jobs(found, for_jobs, [case.op for case in workload.cases], quick)


def _measure_jobs(
    found: Figures, mounts: dict[str, tuple[System, Kind]], jobs: list[str], quick: bool
) -> None:
    rounds = 1 if quick else JOB_ROUNDS
    for number in range(1, rounds + 1):
        for label, (system, kind) in mounts.items():
            say(f"[{number}/{rounds}] jobs: {label}")
            found.add_jobs(label, time_jobs(system, kind, jobs, repeating=number == 1))


def _measure(
    found: Figures, kinds: list[Kind], guestmounts: dict[Kind, System], quick: bool
) -> None:
    """guestmount takes only the middle round of each kind, being both slow and steady."""
    rounds, idle_seconds = (1, 1) if quick else (ROUNDS, IDLE_SECONDS)
    ours, pass_through = systems.baklava(), systems.pass_through()
    warm: set[str] = set()
    with TemporaryDirectory() as folder:
        files, directory = Path(folder, "files"), Path(folder, "mount")
        directory.mkdir()
        trials.make_files(files)
        for kind in kinds:
            kind.make(image := Path(folder, f"{kind.name}.img"), files)
            turns = [ours] * rounds
            if kind in guestmounts:
                turns.insert(rounds // 2, guestmounts[kind])
            for number, system in enumerate(turns, 1):
                if system.name not in warm:
                    # This builds guestmount's appliance, and has the host cache all programs.
                    say(f"warming up: {system.name}")
                    with system.mounted(image, directory):
                        warm.add(system.name)
                say(f"[{number}/{len(turns)}] {kind.title}: {system.name}")
                if kind is HUGE:
                    sample = _huge(system, image, directory)
                else:
                    sample = _appliance(system, kind, image, files, directory, idle_seconds)
                found.add(kind.label(system.name), sample)
                if kind is FAT and system is ours:
                    found.add(pass_through.name, _pass_through(pass_through, files, directory))
            if kind is HUGE:
                kind.check(image)
            image.unlink()


def _appliance(
    system: System, kind: Kind, original: Path, files: Path, directory: Path, idle_seconds: float
) -> dict[Quantity, float]:
    with TemporaryDirectory() as folder:
        image = Path(folder, original.name)
        trials.warm_copy(original, image)
        with system.mounted(image, directory) as seconds:
            sample = {figures.MOUNT: seconds, figures.READ: trials.read_large(directory, files)}
            if kind is FAT:
                sample[figures.LISTING] = trials.list_tree(directory)
                sample[figures.POSTMARK] = trials.postmark(directory)
                time.sleep(SETTLING_SECONDS)
                pids = processes.descendants()
                sample[figures.IDLE] = processes.share_of_a_core(pids, idle_seconds)
            sample[figures.MEMORY] = processes.peak_bytes(processes.descendants())
        kind.check(image)
    return sample


def _huge(system: System, image: Path, directory: Path) -> dict[Quantity, float]:
    with system.mounted(image, directory) as seconds:
        trials.save_one(directory)
        return {
            figures.MOUNT: seconds,
            figures.MEMORY: processes.peak_bytes(processes.descendants()),
        }


def _pass_through(system: System, files: Path, directory: Path) -> dict[Quantity, float]:
    with TemporaryDirectory() as folder:
        trials.warm_copy(files / trials.LARGE, Path(folder, trials.LARGE))
        with system.mounted(Path(folder), directory):
            return {figures.READ: trials.read_large(directory, files)}
