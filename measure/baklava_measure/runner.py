"""Boots each experiment twice: once to count instructions, and once to measure time."""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava.errors import BaklavaError, Status
from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import parse_stack

from .report import Row
from .stacks import Table
from .suites import Experiment
from .workloads import DEPTH, Workload, parse_output

# The time stamp counter then advances by one for each guest instruction.
COUNT_INSTRUCTIONS = ("-icount", "shift=0,sleep=off", "-rtc", "clock=vm")

# ERMS invites `rep movsb`, which software emulation makes five times slower than a word loop.
CPU = "max,-erms"

BOOTS_AN_EXPERIMENT = 2
BOOT_TIMEOUT_SECONDS = 1800


def measure(
    item: Experiment | Workload, quick: bool, kernel: Path | None, starting: Callable[[str], None]
) -> Iterator[Row]:
    def boot(stack: Table) -> tuple[str, str]:
        starting(f"{item.title}: instructions")
        counted = _boot(item.title, stack, kernel, COUNT_INSTRUCTIONS)
        starting(f"{item.title}: time")
        return counted, _boot(item.title, stack, kernel, ())

    system = "pistachio" if kernel else "baklava"
    with TemporaryDirectory() as folder:
        image = Path(folder, "volume.img")
        if item.volume:
            item.volume.make(image)
        if isinstance(item, Workload):
            yield from workload_rows(system, item, *boot(item.stack(image)))
            return
        outputs = boot(item.stack(quick, image if item.volume else None))
    counted, timed = ([int(line) for line in text.split()] for text in outputs)
    for case, figures in zip(item.cases, _figures(counted, timed), strict=True):
        yield Row(
            system, item.suite, case.op, case.bytes, case.mode, item.path, item.depth, *figures
        )


def workload_rows(system: str, workload: Workload, counted: str, timed: str) -> Iterator[Row]:
    """From what the workload printed in each of the two boots."""
    outputs = (parse_output(workload.arguments, text) for text in (counted, timed))
    ours = not system.startswith("linux")
    for trial, (instructions, ns) in zip(workload.cases, _figures(*outputs), strict=True):
        yield Row(
            system=system,
            suite=workload.suite,
            op=trial.op,
            bytes=trial.bytes,
            mode="auto" if ours else None,
            path="direct" if ours else None,
            depth=DEPTH if ours else None,
            instructions=instructions,
            ns=ns,
            cold=trial.cold,
            aligned=None if trial.cold is None else workload.volume.aligned,
            scale=trial.scale,
        )


def _figures(counted: list[int], timed: list[int]) -> Iterator[tuple[int, int]]:
    """Instructions and nanoseconds. Each list starts with the ticks in a millisecond."""
    for count, ticks in zip(counted[1:], timed[1:], strict=True):
        yield count, round(ticks * 1_000_000 / timed[0])


def settings(qemu_arguments: tuple[str, ...], kernel: Path | None = None) -> Settings:
    """The machine that every system is measured on."""
    return Settings(
        kernel,
        Accelerator.TCG,
        timeout=BOOT_TIMEOUT_SECONDS,
        cpu=CPU,
        qemu_arguments=qemu_arguments,
    )


def _boot(title: str, stack: Table, kernel: Path | None, qemu_arguments: tuple[str, ...]) -> str:
    output, errors = BytesIO(), BytesIO()
    machine = settings(qemu_arguments, kernel)
    outcome = run_stack(parse_stack(stack), machine, Streams(output, errors))
    if outcome.status != Status.SUCCESS:
        said = errors.getvalue().decode(errors="replace")
        raise BaklavaError(f"{title} failed\n{said}{outcome.problem}", outcome.status)
    return output.getvalue().decode()
