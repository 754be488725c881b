"""The whole jobs of apps/bench/jobs, on a fresh volume that is mounted on the host."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ..linux.machine import BUILT
from ..programs import make_ext4, run
from ..workloads import Volume, parse_output
from .systems import FUSE2FS, System


def time_jobs(system: System, jobs: Sequence[str], repeating: bool) -> dict[str, float]:
    """Seconds."""
    with TemporaryDirectory() as folder:
        image, directory, volume = Path(folder, "volume.img"), Path(folder, "mount"), Volume()
        directory.mkdir()
        if system.name == FUSE2FS:
            make_ext4(image, volume.size)
        else:
            volume.make(image)
        with system.mounted(image, directory):
            output = run(BUILT / "jobs", "twice" if repeating else "once", directory, *jobs)
        run(*(("e2fsck", "-fn") if system.name == FUSE2FS else ("fsck.fat", "-n")), image)
    rate, *times = parse_output(list(jobs), output)
    return {job: ticks / rate / 1000 for job, ticks in zip(jobs, times, strict=True)}
