"""Boots each experiment twice: once to count instructions, and once to measure time."""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import parse_stack

from .report import Row
from .suites import Experiment

# The time stamp counter then advances by one for each guest instruction.
COUNT_INSTRUCTIONS = ("-icount", "shift=0,sleep=off", "-rtc", "clock=vm")

# ERMS invites `rep movsb`, which software emulation makes five times slower than a word loop.
CPU = "max,-erms"

BOOTS_AN_EXPERIMENT = 2
BOOT_TIMEOUT_SECONDS = 1800


def measure(
    experiment: Experiment, quick: bool, kernel: Path | None, starting: Callable[[str], None]
) -> Iterator[Row]:
    starting(f"{experiment.title}: instructions")
    _, *counts = _boot(experiment, quick, kernel, COUNT_INSTRUCTIONS)
    starting(f"{experiment.title}: time")
    ticks_a_millisecond, *durations = _boot(experiment, quick, kernel, ())
    for case, count, ticks in zip(experiment.cases, counts, durations, strict=True):
        yield Row(
            system="pistachio" if kernel else "baklava",
            suite=experiment.suite,
            op=case.op,
            bytes=case.bytes,
            mode=case.mode,
            path=experiment.path,
            depth=experiment.depth,
            instructions=count,
            ns=round(ticks * 1_000_000 / ticks_a_millisecond),
        )


def _boot(
    experiment: Experiment, quick: bool, kernel: Path | None, qemu_arguments: tuple[str, ...]
) -> list[int]:
    """The numbers that apps/bench prints."""
    settings = Settings(
        kernel,
        Accelerator.TCG,
        timeout=BOOT_TIMEOUT_SECONDS,
        cpu=CPU,
        qemu_arguments=qemu_arguments,
    )
    output, errors = BytesIO(), BytesIO()
    outcome = run_stack(parse_stack(experiment.stack(quick)), settings, Streams(output, errors))
    if outcome.status != Status.SUCCESS:
        said = errors.getvalue().decode(errors="replace")
        raise BaklavaError(f"{experiment.title} failed\n{said}{outcome.problem}", outcome.status)
    return [int(line) for line in output.getvalue().split()]
