"""A row of results, and the names that reports give to its parts."""

import json
from dataclasses import asdict, dataclass

from baklava.sizes import KIB, MIB

from .stacks import BARE_DEPTH

VFAT, EXT4, TMPFS, FUSE = (f"linux-{name}" for name in ("vfat", "ext4", "tmpfs", "fuse"))
UNCOUNTED = "store-creates"  # The suite whose rows have requests in place of instructions.
SYSTEM_NAMES = {
    "baklava": "Baklava",
    "pistachio": "Baklava on Pistachio",
    "baklava-store": "Baklava's store",
    "pistachio-store": "The store on Pistachio",
    "linux": "Linux",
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
    instructions: int | None  # A row with no figure at all says why in `note`.
    ns: int | None  # None with --counts.
    cold: bool | None = None  # The first access after `open`.
    aligned: bool | None = None  # Whether the volume's clusters start on pages.
    scale: str | None = None  # "base", the dimension that is ten times as big, or "100 files".
    stack: str | None = None  # A user's, as `stack_name` gives it.
    without: str | None = None  # The servers that were left out of it.
    samples: int | None = None
    ns_q1: int | None = None  # The quartiles of the samples' times.
    ns_q3: int | None = None
    note: str | None = None
    version: str | None = None
    host: str | None = None
    requests: int | None = None  # To the disk.
    added_bytes: int | None = None  # To what the volume has in use.

    @property
    def has_figure(self) -> bool:
        if self.suite == UNCOUNTED:
            return (self.ns, self.requests) != (None, None)
        return self.instructions is not None

    @property
    def spread(self) -> float | None:
        """Half the distance between the quartiles, as a share of the median."""
        if self.ns and self.ns_q1 is not None and self.ns_q3 is not None:
            return (self.ns_q3 - self.ns_q1) / 2 / self.ns
        return None

    @property
    def stack_file(self) -> str | None:
        return self.stack and self.stack.removesuffix(stack_name("", self.without))


def stack_name(file: str, without: str | None) -> str:
    return f"{file} without {without}" if without else file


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
            return f"{count / unit:.4g} {name}"
    return f"{count} B"


def cost_text(row: Row | None, whole_job: bool = False) -> str:
    """Instructions (microseconds ±spread); of a job, millions of instructions (milliseconds)."""
    if row is None or row.instructions is None:
        return ""
    count = f"{row.instructions / 1e6:,.2f}" if whole_job else f"{row.instructions:,}"
    if row.ns is None:
        return count
    time = row.ns / (1e6 if whole_job else 1e3)
    digits = 1 if whole_job else 2 if time < 1 else 1 if time < 100 else 0
    spread = "" if row.spread is None else f" ±{row.spread:.0%}"
    return f"{count} ({time:,.{digits}f}{spread})"
