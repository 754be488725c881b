"""Finds the program and the function of a block of code."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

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


class Program:
    def __init__(self, name: str) -> None:
        self.name = name
        self._file = locations.SYMBOLS / name
        self._segments = list(_code_segments(self._file.read_bytes()))

    def holds(self, block: Block) -> bool:
        start = block.address - block.address % len(block.code)
        return any(
            block.code.startswith(code[start - base : start - base + len(block.code)])
            for base, code in self._segments
            if base <= start < base + len(code)
        )

    @cached_property
    def _functions(self) -> list[tuple[int, str]]:
        listing = run(f"{debian.COMPILER_PREFIX}nm", "--demangle", "--defined-only", self._file)
        symbols = (line.split(maxsplit=2) for line in listing.splitlines())
        return sorted((int(at, 16), name) for at, kind, name in symbols if kind in "TtWw")

    def function_at(self, address: int) -> str:
        index = bisect_right(self._functions, address, key=lambda function: function[0])
        return _short(self._functions[index - 1][1]) if index else UNKNOWN


def locate(block: Block, programs: Sequence[Program]) -> tuple[str, str]:
    """The kernel maps its system call stubs at an address that its file doesn't give them."""
    for program in programs:
        if program.holds(block):
            return program.name, program.function_at(block.address)
    return ("kernel", "(system call stubs)") if block.address >> 63 else (UNKNOWN, UNKNOWN)
