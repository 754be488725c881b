"""Collects a stack file's mistakes, so that one run names them all, each with table and key."""

import difflib
from collections.abc import Iterable

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from baklava.errors import BaklavaError
from baklava.stack.model import Mount, Rule, View

_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "list_type": "an array",
    "model_type": "a table",
    "string_type": "a string",
}


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.7):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(choices)}" if choices else ""


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    match error["type"]:
        case "missing":
            return "is missing"
        case "extra_forbidden":
            inner = Mount if model is View else Rule
            table = inner if len(error["loc"]) > 1 else model
            return "unknown key" + suggest(str(error["loc"][-1]), table.model_fields)
        case "value_error":
            return str(error["ctx"]["error"])
        case "greater_than_equal":
            return f"must be {error['ctx']['ge']} or more, not {error['input']!r}"
        case "literal_error" | "enum":
            return f"must be {error['ctx']['expected']}, not {error['input']!r}"
        case kind if kind in _EXPECTED:
            return f"must be {_EXPECTED[kind]}, not {error['input']!r}"
    return error["msg"]


class Problems:
    def __init__(self, source: str) -> None:
        self._source = source
        self._lines: list[str] = []

    def describe(self, table: str, key: str, message: str) -> str:
        where = " ".join(filter(None, [table and f"[{table}]", key]))
        return ": ".join(filter(None, [self._source, where, message]))

    def add(self, table: str, key: str, message: str) -> None:
        self._lines.append(self.describe(table, key, message))

    def add_invalid(self, table: str, model: type[BaseModel], invalid: ValidationError) -> None:
        for error in invalid.errors():
            parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
            self.add(table, "".join(parts).removeprefix("."), _explain(error, model))

    def refuse_if_any(self) -> None:
        if self._lines:
            raise BaklavaError("\n".join(self._lines))
