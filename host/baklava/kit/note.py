"""The ELF notes in which a program tells the host of itself."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_KIT_ROUTES = 1  # libfs/layer/layer.h
_DESCRIPTION = 3  # libfs/server/description.S
_VERSION = 4  # libl4/include/task/version_note.h
_RIGHTS = {"read": 1, "write": 2}
_REDIRECTS = 1 << 8

# A note has the sizes of its owner and its contents, its type, and then those two.
_HEADER = struct.Struct("<III")
_OWNER = re.compile(rb"Baklava\0")


@dataclass(frozen=True)
class Notes:
    description: bytes | None
    # None if the program wasn't made with the kit, or chooses among layers as it runs.
    kit_routes: Sequence[str] | None
    # More than one only if the program carries another as data.
    interface_versions: set[bytes]
    redirects: bool


def read(program: Path) -> Notes:
    data = program.read_bytes()
    found: dict[int, set[bytes]] = {_KIT_ROUTES: set(), _DESCRIPTION: set(), _VERSION: set()}
    for match in _OWNER.finditer(data, _HEADER.size):
        owner_size, size, kind = _HEADER.unpack_from(data, match.start() - _HEADER.size)
        if owner_size == len(match[0]) and kind in found:
            found[kind].add(data[match.end() : match.end() + size])
    layers = [int.from_bytes(each, "little") for each in found[_KIT_ROUTES]]
    routes = [[name for name, bit in _RIGHTS.items() if layer & bit] for layer in layers]
    description = min(found[_DESCRIPTION], default=None)
    redirects = any(layer & _REDIRECTS for layer in layers)
    return Notes(description, routes[0] if len(routes) == 1 else None, found[_VERSION], redirects)
