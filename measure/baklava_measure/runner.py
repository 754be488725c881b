"""Boots an experiment once to count instructions, and once to measure time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava.errors import BaklavaError, Status
from baklava.machine import Accelerator, Settings, Streams, qemu, run_stack
from baklava.stack import parse_stack

from .figures import Reading, read_named, read_plain, with_costs
from .rows import Row
from .suites import Experiment
from .workloads import Workload

COUNT_INSTRUCTIONS: tuple[str, ...] = qemu.COUNT_INSTRUCTIONS

# ERMS invites `rep movsb`, which software emulation makes five times slower than a word loop.
CPU = "max,-erms"

BOOT_TIMEOUT_SECONDS = 1800

# Takes further arguments for QEMU, and gives what the guest printed.
Boot = Callable[[tuple[str, ...]], str]


def system_name(kernel: Path | None) -> str:
    return "pistachio" if kernel else "baklava"


def measure(
    item: Experiment | Workload,
    quick: bool,
    kernel: Path | None,
    starting: Callable[[str], None],
    timing: bool = True,
) -> Iterator[Row]:
    boot, system = booting(item, quick, kernel), system_name(kernel)
    starting(f"{item.title}: instructions")
    counted, timed = boot(COUNT_INSTRUCTIONS), None
    if timing:
        starting(f"{item.title}: time")
        timed = boot(())
    if isinstance(item, Workload):
        yield from workload_rows(system, item, counted, timed)
        return
    rows = [
        Row(system, item.suite, case.op, case.bytes, case.mode, item.path, item.depth, None, None)
        for case in item.cases
    ]
    yield from with_costs(rows, read_plain(counted), read_plain(timed) if timed else None)


def workload_rows(system: str, workload: Workload, counted: str, timed: str | None) -> list[Row]:
    """From what the workload printed in each of the two boots."""
    ours = not system.startswith("linux")
    rows = [
        Row(
            system=system,
            suite=workload.suite,
            op=trial.op,
            bytes=trial.bytes,
            mode="auto" if ours else None,
            path="direct" if ours else None,
            depth=len(workload.stack()["server"]) if ours else None,
            instructions=None,
            ns=None,
            cold=trial.cold,
            aligned=None if trial.cold is None else workload.volume.aligned,
            scale=trial.scale,
        )
        for trial in workload.cases
    ]

    def read(output: str) -> Reading:
        sums = read_named(workload.arguments, output)
        pairs = zip(sums.figures, workload.cases, strict=True)
        return Reading(sums.rate, [replace(f, ticks=f.ticks // each.repeats) for f, each in pairs])

    reading = read(counted)
    rows = [
        replace(row, added_bytes=figure.extra) if trial.adds else row
        for row, trial, figure in zip(rows, workload.cases, reading.figures, strict=True)
    ]
    return with_costs(rows, reading, None if timed is None else read(timed))


def settings(
    qemu_arguments: tuple[str, ...], kernel: Path | None = None, memory: int | None = None
) -> Settings:
    """The machine that every system is measured on."""
    return Settings(
        kernel,
        Accelerator.TCG,
        memory,
        timeout=BOOT_TIMEOUT_SECONDS,
        cpu=CPU,
        qemu_arguments=qemu_arguments,
    )


@contextmanager
def scratch_folder(in_memory: bool = False) -> Iterator[Path]:
    """An image in memory keeps the host's own disk out of the time of a guest's flush."""
    with TemporaryDirectory(dir="/dev/shm" if in_memory else None) as folder:
        yield Path(folder)


def booting(item: Experiment | Workload, quick: bool = False, kernel: Path | None = None) -> Boot:
    """Each boot gets a fresh volume, unless that is `kept`."""
    kept, memory = (item.kept, item.memory) if isinstance(item, Workload) else (None, None)

    def boot(qemu_arguments: tuple[str, ...]) -> str:
        output, errors = BytesIO(), BytesIO()
        with scratch_folder(isinstance(item, Workload) and item.virtio) as folder:
            image = kept or folder / "volume.img" if item.volume else None
            if image and item.volume and not image.exists():
                item.volume.make(image)
            stack = item.stack(image) if isinstance(item, Workload) else item.stack(quick, image)
            machine = settings(qemu_arguments, kernel, memory)
            if isinstance(item, Workload):
                machine = replace(machine, machine=item.machine)
            outcome = run_stack(parse_stack(stack), machine, Streams(output, errors))
        if outcome.status != Status.SUCCESS:
            said = errors.getvalue().decode(errors="replace")
            raise BaklavaError(f"{item.title} failed\n{said}{outcome.problem}", outcome.status)
        return output.getvalue().decode()

    return boot
