"""The ELF note in which libfs/layer/layer.h says which routes pass a layer."""

import os
import re
import struct
from pathlib import Path

_HEADER = struct.pack("<III8s", 8, 4, 1, b"Baklava")  # Sizes of owner and contents; type; owner.
_RIGHTS = {"read": 1, "write": 2}


def passing_routes(program: Path) -> set[str] | None:
    """None if the program wasn't made with the kit, or chooses among layers as it runs."""
    if not (program.is_file() and os.access(program, os.R_OK)):
        return None  # Checking the stack says what is wrong with it.
    notes = set(re.findall(re.escape(_HEADER) + b"(.{4})", program.read_bytes(), re.DOTALL))
    if len(notes) != 1:
        return None
    rights = int.from_bytes(notes.pop(), "little")
    return {name for name, bit in _RIGHTS.items() if rights & bit}
