"""What a report is made of, however it is written out. All text is plain."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    caption: str
    svg: str


@dataclass(frozen=True)
class Table:
    heading: Sequence[str]
    lines: Sequence[Sequence[str]]
    title: str = ""  # In a section with plots, the table is folded under it.
    words: int = 1  # The columns that hold words. Figures follow.


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    points: Sequence[str] = ()
