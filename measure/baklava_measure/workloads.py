"""The suites that apps/bench/workload runs, on Baklava and on Linux alike."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from baklava.machine.qemu import Machine
from baklava.sizes import KIB, MIB

from .figures import read_named
from .programs import make_ext4
from .stacks import Table, guarded

SIZES = (1, 200, 4 * KIB, 64 * KIB, MIB)


@dataclass(frozen=True)
class Volume:
    """FAT16 with 4 KiB clusters, unless it says otherwise."""

    size: int = 64 * MIB
    aligned: bool = True  # Else each cluster starts in the middle of a page.
    bits: int = 16
    cluster: int = 4 * KIB
    format: str = "fat"  # Or ext4, or store.
    branch: str | None = None  # What a store shows.

    def make(self, image: Path) -> None:
        image.unlink(missing_ok=True)
        if self.format == "ext4":
            make_ext4(image, self.size)
        elif self.format == "store":  # Only its server can format it.
            with image.open("wb") as file:
                file.truncate(self.size)
        else:
            layout = () if self.aligned else ("-a", "-R", "4")
            options = ("--invariant", "-F", str(self.bits), "-s", str(self.cluster // 512), *layout)
            command = ["mkfs.fat", *options, "-C", str(image), str(self.size // KIB)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@dataclass(frozen=True)
class Trial:
    """One row to be."""

    op: str
    argument: str  # for the program
    bytes: int | None = None
    cold: bool | None = None
    scale: str | None = None
    adds: bool = False  # Its figure's `extra` is the row's `added_bytes`.
    repeats: int = 1  # Its figure is the sum of so many operations.


@dataclass(frozen=True)
class Workload:
    """The trials that share one volume."""

    suite: str
    title: str
    cases: list[Trial]
    volume: Volume
    lengthy: bool = False  # Takes Linux minutes.
    program: str = "workload"  # Or the absolute path of one that the build doesn't make.
    options: tuple[str, ...] = ()  # Go before the trials' arguments.
    virtio: bool = False  # Or on another bus, if its stack says so. Else on a ramdisk.
    memory: int | None = None  # The guest's, if not ample.
    kept: Path | None = None  # An image that outlasts the boot, and is made only if it is absent.
    machine: Machine = Machine.PC

    @property
    def arguments(self) -> list[str]:
        return [trial.argument for trial in self.cases]

    @property
    def command_line(self) -> list[str]:
        return [*self.options, *self.arguments]

    def stack(self, image: Path | None = None) -> Table:
        """The contents of a stack file. Without an image, FAT formats a blank ramdisk."""
        volume = "ext" if self.volume.format == "ext4" else self.volume.format
        stack = guarded(self.virtio, volume)
        stack["disk"] |= (
            {"image": str(image)} if image else {"size": f"{self.volume.size // MIB}MiB"}
        )
        stack[volume]["format"] = image is None or volume == "store"
        if self.volume.branch:  # Its commands need the rights to all of it.
            stack[volume]["branch"] = self.volume.branch
            del stack["access"]["rules"][0]
        app = {"program": self.program, "root": list(stack)[-1], "args": self.command_line}
        return {"server": stack, "app": {"shell": app}}


def parse_output(arguments: list[str], output: str) -> list[int]:
    """The ticks in a millisecond, then those of each argument."""
    reading = read_named(arguments, output)
    return [reading.rate, *(figure.ticks for figure in reading.figures)]


def case_word(operation: str, **keys: int) -> str:
    return ",".join([operation, *(f"{key}={value}" for key, value in keys.items())])


def _transfers(quick: bool) -> Iterator[Trial]:
    size, most, budget, most_cold = (2 * MIB, 51, MIB, 3) if quick else (8 * MIB, 201, 16 * MIB, 9)
    for op in ("read", "write"):
        for count in SIZES:
            samples = max(3, min(most, budget // count)) | 1
            warm = case_word(op, bytes=count, samples=samples, size=size)
            yield Trial(op, warm, count, cold=False)
            own_size = max(256 * KIB, 2 * count)
            cold = case_word(f"cold_{op}", bytes=count, samples=most_cold, size=own_size)
            yield Trial(op, cold, count, cold=True)


def files(quick: bool) -> Iterator[Workload]:
    many, samples = (100, 51) if quick else (1000, 201)
    names = [
        *(
            Trial(op, case_word(op, samples=samples, size=4 * KIB))
            for op in ("fstat", "stat", "open_close")
        ),
        Trial("open_read_close", case_word("open_read_close", samples=samples, files=many), 128),
        Trial("readdir", case_word("readdir", samples=9, files=many)),
        Trial("create", case_word("create", samples=many), 4 * KIB),
        Trial("unlink", case_word("unlink", samples=many)),
    ]
    yield Workload("files", "files", [*_transfers(quick), *names], Volume())
    yield Workload("files", "files, unaligned", [*_transfers(quick)], Volume(aligned=False))
    trial = Trial("create_5000", case_word("long_names", files=5000))
    yield Workload("files", "files, long names", [trial], Volume(), lengthy=True)


def postmark(quick: bool) -> Iterator[Workload]:
    count = 500 if quick else 10_000
    trial = Trial("transaction", case_word("postmark", files=count, samples=count))
    yield Workload("postmark", "postmark", [trial], Volume(128 * MIB), lengthy=not quick)


def scaling(quick: bool) -> Iterator[Workload]:
    """Three operations in a base scene, then with each of its dimensions alone ten times as big."""
    base = {"files": 200, "size": 2 * MIB, "fragments": 32}
    if quick:
        base = {"files": 20, "size": 512 * KIB, "fragments": 8}
    samples = 51 if quick else 201
    trials = []
    for scale in ("base", *base):
        scene = {key: value * (10 if key == scale else 1) for key, value in base.items()}
        read = case_word("read", bytes=4 * KIB, samples=samples, **scene)
        trials += [
            Trial("read", read, 4 * KIB, scale=scale),
            Trial("stat", case_word("stat", samples=samples, **scene), scale=scale),
            Trial("create", case_word("create", samples=31, **scene), 4 * KIB, scale=scale),
        ]
    yield Workload("scaling", "scaling", trials, Volume())


def lookups(quick: bool) -> Iterator[Workload]:
    """A directory on FAT can't hold 100,000 names, so those lie in directories of 1,000."""
    counts, large = ((100, 1000), 1500) if quick else ((100, 1000, 10_000, 100_000), 15_000)
    samples = 300 if quick else 3000
    trials = []
    for count in counts:
        tree = {"files": min(count, 1000), "directories": max(1, count // 1000)}
        for op in "random_stat", "random_open":
            trials.append(Trial(op, case_word(op, samples=samples, **tree), scale=f"{count} files"))
    for count in 2, 3:
        argument = case_word("stat_in_turn", samples=300, files=large, directories=count)
        trials.append(Trial("stat_in_turn", argument, scale=f"{count} directories"))
    yield Workload("lookups", "lookups", trials, Volume())
