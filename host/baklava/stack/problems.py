"""Collects a file's mistakes, so that one run names them all, each with table and key."""

import difflib
from collections.abc import Iterable

from baklava.errors import BaklavaError


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(choices)}" if choices else ""


def one_of(words: Iterable[str]) -> str:
    """Gives "a, b or c"."""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} or {last}" if others else last


class Problems:
    def __init__(self, source: str) -> None:
        self._source = source
        self._lines: list[str] = []

    def describe(self, table: str, key: str, message: str) -> str:
        where = " ".join(filter(None, [table and f"[{table}]", key]))
        return ": ".join(filter(None, [self._source, where, message]))

    def add(self, table: str, key: str, message: str) -> None:
        self._lines.append(self.describe(table, key, message))

    def refuse_if_any(self) -> None:
        if self._lines:
            raise BaklavaError("\n".join(self._lines))
