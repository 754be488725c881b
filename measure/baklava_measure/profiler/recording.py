"""Boots with measure/profiler/plugin.c, and reads what that wrote."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile

from baklava import locations

from ..runner import Boot


@dataclass(frozen=True)
class Cost:
    instructions: int = 0
    kernel_entries: int = 0
    switches: int = 0
    ns: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.instructions + other.instructions,
            self.kernel_entries + other.kernel_entries,
            self.switches + other.switches,
            self.ns + other.ns,
        )


@dataclass(frozen=True)
class Block:
    address: int
    code: bytes  # From `address`, rounded down to a multiple of this length.
    cost: Cost


@dataclass(frozen=True)
class Profile:
    blocks: list[Block]
    samples: int
    translating_ns: int

    @property
    def instructions(self) -> int:
        return sum(block.cost.instructions for block in self.blocks)


def _parse(lines: Iterable[str]) -> Iterator[Profile]:
    blocks: list[Block] = []
    for kind, first, second, *numbers in map(str.split, lines):
        if kind == "block":
            blocks.append(Block(int(first, 16), bytes.fromhex(second), Cost(*map(int, numbers))))
        else:
            yield Profile(blocks, int(first), int(second))
            blocks = []


def record(boot: Boot, qemu_arguments: tuple[str, ...]) -> list[Profile]:
    """One for each case."""
    with TemporaryFile("w+") as file:
        plugin = str(locations.PROFILER).replace(",", ",,")
        output = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        boot((*qemu_arguments, "-plugin", f"file={plugin},output={output}"))
        return list(_parse(file))
