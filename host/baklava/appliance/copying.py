"""What `get`, `put` and `create` ask of the proxy: see host/proxy/copy/order.h."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.stack.options import flatten

KEEP = "keep"
_NOBODY = (1 << 32) - 1  # To chown it means no change.


@dataclass(frozen=True)
class Order:
    """Paths are text, since a Path would lose the end of "folder/."."""

    verb: str
    sources: Sequence[str]
    destination: str
    images: Sequence[Path] = ()  # Beside the stack's own.
    copies_extended: bool = True
    keeps_parts: bool = False
    makes_parents: bool = False
    removes_first: bool = False
    owner: tuple[int, int] | None = None
    epoch: int | None = None

    def __post_init__(self) -> None:
        if "" in (*self.sources, self.destination):
            raise BaklavaError("a path is empty")

    def options(self, images: Sequence[Path]) -> dict[str, str]:
        given = {key: value for key, value in asdict(self).items() if value is not None}
        return dict(flatten(given | {"images": [*self.images, *images]}, "copy"))


def owner_of(text: str) -> tuple[int, int] | None:
    """Names would be the host's, and the volume's system has its own."""
    if text == KEEP:
        return None
    match = re.fullmatch(r"([0-9]{1,10}):([0-9]{1,10})", text)
    if not match or max(map(int, match.groups())) >= _NOBODY:
        raise BaklavaError(f"--owner: give UID:GID in numbers, such as 0:0, or `{KEEP}`")
    return int(match[1]), int(match[2])
