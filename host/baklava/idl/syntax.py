"""Parsing, and syntax errors in words that a person can act on."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from lark import Lark, UnexpectedCharacters, UnexpectedToken
from lark.tree import Meta

from .model import IdlError


class Node(Protocol):
    """A Lark tree. The grammar says what its children are, which no type checker can see."""

    data: str
    children: list[Any]

    @property
    def meta(self) -> Meta: ...

    def scan_values(self, pred: Callable[[Any], bool], /) -> Iterator[Any]: ...


# Parts of IDL4's dialect that this compiler leaves out.
UNSUPPORTED = frozenset(
    ["attribute", "double", "enum", "float", "import", "library", "Object", "union", "wchar"]
)

_TERMINALS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "FILE_NAME": "a file name in double quotes",
    "$END": "the end of the file",
}


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", propagate_positions=True)


def _describe(terminal: str) -> str:
    return _TERMINALS.get(terminal) or f"'{_parser().get_terminal(terminal).pattern.value}'"


def _unexpected_token(path: Path, error: UnexpectedToken) -> IdlError:
    previous = (error.token_history or [None])[-1]
    for token in (error.token, previous):
        if token in UNSUPPORTED:
            return IdlError(path, token.line, f"'{token}' is not supported")
    found = _TERMINALS["$END"] if error.token.type == "$END" else f"'{error.token}'"
    expected = " or ".join(sorted(map(_describe, error.accepts or error.expected)))
    return IdlError(path, error.line, f"expected {expected}, but found {found}")


def parse(path: Path, text: str) -> Node:
    try:
        return _parser().parse(text)
    except UnexpectedToken as error:
        raise _unexpected_token(path, error) from None
    except UnexpectedCharacters as error:
        cause = f"unexpected character {error.char!r}"
        if error.char == "#":
            cause = "the only directives are #include and include guards named NAME_IDL"
        raise IdlError(path, error.line, cause) from None
