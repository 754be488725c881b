"""A set of rows: read from JSON, searched by key, and written as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from baklava.errors import BaklavaError
from baklava.host_files import read_text

from .rows import Row

COLUMNS = [field.name for field in fields(Row)]
FINDINGS = {"instructions", "ns", "samples", "ns_q1", "ns_q3", "note", "version", "host"}
FINDINGS |= {"requests", "added_bytes"}
FREE_TEXT = ("stack", "without", "note", "version", "host")
NATIVE = "baklava"
OURS = (NATIVE, "pistachio")
NAME = re.compile(r"[A-Za-z0-9][\w -]*")


@dataclass(frozen=True)
class Measure:
    """One of the two ways in which every operation is measured."""

    key: str
    title: str
    unit: str
    divisor: int

    def of(self, row: Row) -> float:
        return int(getattr(row, self.key) or 0) / self.divisor

    def ratio(self, row: Row | None, other: Row | None) -> float | None:
        if row and other and getattr(row, self.key) is not None and self.of(other):
            return self.of(row) / self.of(other)
        return None


INSTRUCTIONS = Measure("instructions", "Instructions", "instructions", 1)
TIME = Measure("ns", "Emulated time", "µs", 1000)
REQUESTS = Measure("requests", "Disk requests", "requests", 1)
MEASURES = (INSTRUCTIONS, TIME)


def _as_text(value: object) -> object:
    """A spreadsheet would take it for a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


class Results:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._all = list(rows)
        self.rows = [row for row in self._all if row.has_figure]
        self.gaps = [row for row in self._all if not row.has_figure]

    def __bool__(self) -> bool:
        return bool(self.rows)

    def where(self, **wanted: object) -> "Results":
        return Results(
            row
            for row in self._all
            if all(getattr(row, key) == value for key, value in wanted.items())
        )

    def one(self, **wanted: object) -> Row | None:
        return next(iter(self.where(**wanted).rows), None)

    def names(self, key: str) -> list[str]:
        """The values that a key takes, in the order of the rows."""
        return list(dict.fromkeys(value for row in self.rows if (value := getattr(row, key))))

    def numbers(self, key: str) -> list[int]:
        return sorted({value for row in self.rows if (value := getattr(row, key))})

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(map(_as_text, astuple(row)) for row in self._all)
        return text.getvalue()


def load(files: Sequence[Path]) -> list[Row]:
    """Of two rows for one case, the later counts."""
    case = [name for name in COLUMNS if name not in FINDINGS]
    rows = (row for file in files for row in _load(file))
    return list({tuple(getattr(row, key) for key in case): row for row in rows}.values())


def _load(file: Path) -> list[Row]:
    try:
        rows = TypeAdapter(list[Row]).validate_json(read_text(file), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = [f"row {part + 1}" if isinstance(part, int) else part for part in first["loc"]]
        raise BaklavaError(": ".join([f"--from: {file}", *place, first["msg"]])) from error
    except ValueError as error:
        raise BaklavaError(f"--from: {error}") from error
    if not rows:
        raise BaklavaError(f"--from: {file} holds no rows")
    for number, row in enumerate(rows, 1):
        for key, value in zip(COLUMNS, astuple(row), strict=True):
            if isinstance(value, int) and not 0 <= value < 1 << 64:
                raise BaklavaError(f"--from: {file}: row {number}: {key}: {value} is out of range")
            fits = str.isprintable if key in FREE_TEXT else NAME.fullmatch
            if isinstance(value, str) and not fits(value):
                raise BaklavaError(f"--from: {file}: row {number}: {key}: {value!r} is not a name")
        if not row.has_figure and not row.note:
            raise BaklavaError(f"--from: {file}: row {number}: has no instructions, and no note")
    return rows
