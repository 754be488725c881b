"""Measures the jobs. Each run has a boot of its own, so that QEMU has not met their code yet."""

from collections.abc import Callable, Iterator, Mapping

from .. import figures, runner
from ..profiler import recording
from ..rows import Row
from ..runner import Boot
from ..workloads import Workload
from .suite import repeating

ROUNDS = 3

# Gives the way to boot a system with a workload.
System = Callable[[Workload], Boot]


def _count(workload: Workload, boot: Boot) -> str:
    """What the program prints where its clock counts instructions.

    That clock jumps ahead while the guest waits for a disk, so there the profiler counts."""
    if not workload.virtio:
        return boot(runner.COUNT_INSTRUCTIONS)
    profiles = zip(workload.arguments, recording.record(boot, ()), strict=True)
    return "ticks_per_ms 0\n" + "".join(f"{job} {each.instructions}\n" for job, each in profiles)


def measure(
    workload: Workload, systems: Mapping[str, System], rounds: int, starting: Callable[[str], None]
) -> Iterator[Row]:
    """The systems take turns, so that a change in the host's load meets them all."""
    counted = {}
    for system, booting in systems.items():
        starting(f"{workload.title}, {system}: instructions")
        counted[system] = _count(workload, booting(workload))
    timed: dict[str, list[str]] = {system: [] for system in systems}
    for number in range(rounds):
        for system, booting in systems.items():
            starting(f"{workload.title}, {system}: time")
            timed[system].append(booting(workload if number else repeating(workload))(()))
    for system in systems:
        outputs: list[str | None] = [*timed[system]] or [None]
        boots = (runner.workload_rows(system, workload, counted[system], text) for text in outputs)
        yield from map(figures.of_boots, zip(*boots, strict=True))
