"""What is measured of the store."""

from collections.abc import Iterator
from dataclasses import replace

from baklava.sizes import GIB, MIB

from ..jobs import suite as jobs
from ..rows import UNCOUNTED
from ..workloads import Trial, Volume, Workload, case_word

JOBS, JOBS_VIRTIO = "store-jobs", "store-jobs-virtio"
CREATES, BRANCHES = UNCOUNTED, "store-branches"
SUITES = (JOBS, JOBS_VIRTIO, CREATES, BRANCHES)
DISKS = {JOBS: jobs.DISKS[jobs.ON_RAMDISK], JOBS_VIRTIO: jobs.DISKS[jobs.ON_VIRTIO]}

CREATE, CREATE_BLINDLY = "create", "create_blindly"
FULL_CROWD = 500_000
ADDING = ("fork", "snapshot")
READS = ("read_inherited", "read_rewritten", "read_patched", "reread_patched")


def _on_store(suite: str, workloads: Iterator[Workload]) -> Iterator[Workload]:
    for each in workloads:
        yield replace(each, suite=suite, title=suite, volume=Volume(format="store"))


def jobs_on_ramdisk(quick: bool) -> Iterator[Workload]:
    return _on_store(JOBS, jobs.on_ramdisk(quick))


def jobs_on_virtio(quick: bool) -> Iterator[Workload]:
    return _on_store(JOBS_VIRTIO, jobs.on_virtio(quick))


def creates(quick: bool) -> Iterator[Workload]:
    """With mkfs.ext4's defaults, a volume of this size has an inode for each file."""
    files = 10_000 if quick else FULL_CROWD
    volume = Volume(16 * GIB, format="store")
    for directories in 1, files // 500:
        scale = f"{files} files in {directories} director{'y' if directories == 1 else 'ies'}"
        for op in CREATE, CREATE_BLINDLY:
            blind = int(op == CREATE_BLINDLY)
            word = case_word("scatter", files=files, directories=directories, blind=blind)
            title, cases = f"{CREATES}, {op}, {scale}", [Trial(op, word, scale=scale)]
            yield Workload(CREATES, title, cases, volume, virtio=True, memory=128 * MIB)


def branches(quick: bool) -> Iterator[Workload]:
    """Each store has a boot of its own, so that none finds what another left in a cache."""

    def in_lobby(scale: str, trials: list[Trial], files: int) -> Workload:
        volume = Volume(512 * MIB if files > 10_000 else 64 * MIB, format="store", branch="*")
        return Workload(BRANCHES, f"{BRANCHES}, {scale}", trials, volume)

    for files in (100, 1000) if quick else (1000, 100_000):
        scale = f"{files} files"
        trials = [
            Trial(op, case_word(op, files=files, samples=9), scale=scale, adds=True)
            for op in ADDING
        ]
        for changes in (10, 100) if quick else (10, 100, 1000):
            word = case_word("diff", files=files, changes=changes, samples=3)
            trials.append(Trial(f"diff_{changes}", word, scale=scale))
        yield in_lobby(scale, trials, files)
    files, samples = (200, 100) if quick else (10_000, 2000)
    for forks in (1, 10) if quick else (1, 100):
        scale, keys = f"fork {forks}", {"files": files, "forks": forks, "samples": samples}
        yield in_lobby(
            scale, [Trial(op, case_word(op, **keys), scale=scale) for op in READS], files
        )
