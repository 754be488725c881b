"""A row of results, and the names that reports give to its parts."""

import json
from dataclasses import asdict, dataclass

from .suites import BARE_DEPTH, KIB, MIB

VFAT, EXT4, TMPFS, FUSE = (f"linux-{name}" for name in ("vfat", "ext4", "tmpfs", "fuse"))
SYSTEM_NAMES = {
    "baklava": "Baklava",
    "pistachio": "Baklava on Pistachio",
    VFAT: "Linux vfat",
    EXT4: "Linux ext4",
    TMPFS: "Linux tmpfs",
    FUSE: "Linux FUSE",
}


@dataclass(frozen=True)
class Row:
    """`instructions` and `ns` are for one operation, or one whole job."""

    system: str
    suite: str
    op: str
    bytes: int | None
    mode: str | None
    path: str | None
    depth: int | None
    instructions: int
    ns: int | None  # None with --counts.
    cold: bool | None = None  # The first access after `open`.
    aligned: bool | None = None  # Whether the volume's clusters start on pages.
    scale: str | None = None  # "base", the dimension that is ten times as big, or "100 files".


def to_json(rows: list[Row]) -> str:
    return json.dumps([asdict(row) for row in rows], indent=1) + "\n"


def scale_name(suite: str, scale: str) -> str:
    return f"10x {scale}" if suite == "scaling" and scale != "base" else scale


def scale_place(suite: str, op: str, scale: str) -> tuple[str, str]:
    """The line and the column."""
    return (scale, op) if suite == "lookups" else (op, scale_name(suite, scale))


def layers_name(depth: int | None) -> str:
    return "FAT alone" if depth == BARE_DEPTH else "view, audit, access, FAT"


def size_name(count: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if count >= unit:
            return f"{count / unit:g} {name}"
    return f"{count} B"
