"""The ELF note in which libfs/layer/layer.h says which routes pass a layer."""

import os
import re
import struct
from functools import cache
from pathlib import Path

_HEADER = struct.pack("<III8s", 8, 4, 1, b"Baklava")  # Sizes of owner and contents; type; owner.
_RIGHTS = {"read": 1, "write": 2}


@cache
def _notes(program: Path, _modified: int) -> frozenset[bytes]:
    """Checking a deep stack asks about each layer once for every layer above it."""
    return frozenset(re.findall(re.escape(_HEADER) + b"(.{4})", program.read_bytes(), re.DOTALL))


def passing_routes(program: Path) -> set[str] | None:
    """None if the program wasn't made with the kit, or chooses among layers as it runs."""
    if not (program.is_file() and os.access(program, os.R_OK)):
        return None  # Checking the stack says what is wrong with it.
    notes = _notes(program.absolute(), program.stat().st_mtime_ns)
    if len(notes) != 1:
        return None
    rights = int.from_bytes(next(iter(notes)), "little")
    return {name for name, bit in _RIGHTS.items() if rights & bit}
