"""Finds the program and the function of a block of code."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from baklava import debian, locations

from ..programs import run
from .recording import Block

UNKNOWN = "?"
_LOADED, _EXECUTABLE = 1, 1  # A program header's type, and its flag.


def _code_segments(elf: bytes) -> Iterator[tuple[int, bytes]]:
    table, size, count = struct.unpack_from("<32xQ14xHH", elf)
    for header in range(table, table + size * count, size):
        kind, flags, offset, address, length = struct.unpack_from("<IIQQ8xQ", elf, header)
        if kind == _LOADED and flags & _EXECUTABLE:
            yield address, elf[offset : offset + length]


def _short(name: str) -> str:
    """Without template arguments, parameters and the compiler's suffixes."""
    name = (
        name.replace("(anonymous namespace)::", "")
        .partition(" [clone")[0]
        .replace("[abi:cxx11]", "")
    )
    while (shorter := re.sub(r"(?<!operator)<[^<>]*>|\([^()]*\)( const)?", "", name)) != name:
        name = shorter
    return name if "operator " in name else name.split()[-1]


def _name_at(names: Sequence[tuple[int, str]], address: int) -> str:
    index = bisect_right(names, address, key=lambda name: name[0])
    return names[index - 1][1] if index else UNKNOWN


class Program:
    def __init__(self, name: str) -> None:
        self.name = Path(name).name
        self._file = locations.SYMBOLS / name
        self._segments = list(_code_segments(self._file.read_bytes()))

    def holds(self, block: Block) -> bool:
        start = block.address - block.address % len(block.code)
        return any(
            block.code.startswith(code[start - base : start - base + len(block.code)])
            for base, code in self._segments
            if base <= start < base + len(code)
        )

    def _list(self, *options: str) -> list[tuple[int, str]]:
        listing = run(f"{debian.COMPILER_PREFIX}nm", *options, "--defined-only", self._file)
        symbols = (line.split(maxsplit=2) for line in listing.splitlines())
        return sorted((int(at, 16), name) for at, kind, name in symbols if kind in "TtWw")

    @cached_property
    def _functions(self) -> list[tuple[int, str]]:
        return self._list("--demangle")

    @cached_property
    def _symbols(self) -> list[tuple[int, str]]:
        return self._list()

    def function_at(self, address: int) -> str:
        return _short(_name_at(self._functions, address))

    def symbol_at(self, address: int) -> str:
        """As the linker knows it."""
        return _name_at(self._symbols, address)


def locate(block: Block, programs: Sequence[Program]) -> tuple[str, str]:
    """The kernel maps its system call stubs at an address that its file doesn't give them."""
    for program in programs:
        if program.holds(block):
            return program.name, program.function_at(block.address)
    return ("kernel", "(system call stubs)") if block.address >> 63 else (UNKNOWN, UNKNOWN)
