"""The whole jobs of apps/bench/jobs, on a fresh volume that is mounted on the host."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ..linux.machine import BUILT
from ..programs import make_ext4, run
from ..workloads import Volume, parse_output
from .systems import System
from .volumes import FAT, Kind


def time_jobs(system: System, kind: Kind, jobs: Sequence[str], repeating: bool) -> dict[str, float]:
    """Seconds."""
    with TemporaryDirectory() as folder:
        image, directory, volume = Path(folder, "volume.img"), Path(folder, "mount"), Volume()
        directory.mkdir()
        if kind is FAT:
            volume.make(image)
        else:
            make_ext4(image, volume.size)
        with system.mounted(image, directory):
            output = run(BUILT / "jobs", "twice" if repeating else "once", directory, *jobs)
        kind.check(image)
    rate, *times = parse_output(list(jobs), output)
    return {job: ticks / rate / 1000 for job, ticks in zip(jobs, times, strict=True)}
