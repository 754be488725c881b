"""Sizes as people write them."""

import re
from fractions import Fraction

PAGE = 1 << 12
KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(?:([KMGT])(iB|B)?|B)?", re.IGNORECASE)


def parse_size(value: object) -> int:
    """Bytes in 4096, "64MiB" or "64M"; as in coreutils, "64MB" counts in thousands."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f'{value!r} is not a size; write one such as "64MiB"')
    number, prefix, suffix = match.groups(default="")
    base = 1000 if suffix.upper() == "B" else 1024
    size = int(Fraction(number) * base ** " KMGT".index(prefix.upper() or " "))
    if size == 0:
        raise ValueError("must be more than zero")
    if size >= 1 << 63:
        raise ValueError("must be less than 2^63 bytes")
    return size


def format_size(size: int) -> str:
    for unit, name in ((GIB << 10, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{round(size / unit, 1):g} {name}"
    return f"{size} bytes"


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
