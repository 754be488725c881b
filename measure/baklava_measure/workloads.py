"""The suites that apps/bench/workload runs, on Baklava and on Linux alike."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
    is_ext4: bool = False

    def make(self, image: Path) -> None:
        if self.is_ext4:
            make_ext4(image, self.size)
            return
        layout = () if self.aligned else ("-a", "-R", "4")
        options = ("--invariant", "-F", str(self.bits), "-s", str(self.cluster // 512), *layout)
        image.unlink(missing_ok=True)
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
    virtio: bool = False  # Else it is on a ramdisk.

    @property
    def arguments(self) -> list[str]:
        return [trial.argument for trial in self.cases]

    @property
    def command_line(self) -> list[str]:
        return [*self.options, *self.arguments]

    def stack(self, image: Path | None = None) -> Table:
        """The contents of a stack file. Without an image, FAT formats a blank ramdisk."""
        volume = "ext" if self.volume.is_ext4 else "fat"
        stack = guarded(self.virtio, volume)
        stack["disk"] |= (
            {"image": str(image)} if image else {"size": f"{self.volume.size // MIB}MiB"}
        )
        stack[volume]["format"] = image is None
        app = {"program": self.program, "root": list(stack)[-1], "args": self.command_line}
        return {"server": stack, "app": {"shell": app}}


def parse_output(arguments: list[str], output: str) -> list[int]:
    """The ticks in a millisecond, then those of each argument."""
    reading = read_named(arguments, output)
    return [reading.rate, *(figure.ticks for figure in reading.figures)]


def _argument(operation: str, **keys: int) -> str:
    return ",".join([operation, *(f"{key}={value}" for key, value in keys.items())])


def _transfers(quick: bool) -> Iterator[Trial]:
    size, most, budget, most_cold = (2 * MIB, 51, MIB, 3) if quick else (8 * MIB, 201, 16 * MIB, 9)
    for op in ("read", "write"):
        for count in SIZES:
            samples = max(3, min(most, budget // count)) | 1
            warm = _argument(op, bytes=count, samples=samples, size=size)
            yield Trial(op, warm, count, cold=False)
            own_size = max(256 * KIB, 2 * count)
            cold = _argument(f"cold_{op}", bytes=count, samples=most_cold, size=own_size)
            yield Trial(op, cold, count, cold=True)


def files(quick: bool) -> Iterator[Workload]:
    many, samples = (100, 51) if quick else (1000, 201)
    names = [
        *(
            Trial(op, _argument(op, samples=samples, size=4 * KIB))
            for op in ("fstat", "stat", "open_close")
        ),
        Trial("open_read_close", _argument("open_read_close", samples=samples, files=many), 128),
        Trial("readdir", _argument("readdir", samples=9, files=many)),
        Trial("create", _argument("create", samples=many), 4 * KIB),
        Trial("unlink", _argument("unlink", samples=many)),
    ]
    yield Workload("files", "files", [*_transfers(quick), *names], Volume())
    yield Workload("files", "files, unaligned", [*_transfers(quick)], Volume(aligned=False))
    trial = Trial("create_5000", _argument("long_names", files=5000))
    yield Workload("files", "files, long names", [trial], Volume(), lengthy=True)


def postmark(quick: bool) -> Iterator[Workload]:
    count = 500 if quick else 10_000
    trial = Trial("transaction", _argument("postmark", files=count, samples=count))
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
        read = _argument("read", bytes=4 * KIB, samples=samples, **scene)
        trials += [
            Trial("read", read, 4 * KIB, scale=scale),
            Trial("stat", _argument("stat", samples=samples, **scene), scale=scale),
            Trial("create", _argument("create", samples=31, **scene), 4 * KIB, scale=scale),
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
            trials.append(Trial(op, _argument(op, samples=samples, **tree), scale=f"{count} files"))
    for count in 2, 3:
        argument = _argument("stat_in_turn", samples=300, files=large, directories=count)
        trials.append(Trial("stat_in_turn", argument, scale=f"{count} directories"))
    yield Workload("lookups", "lookups", trials, Volume())
