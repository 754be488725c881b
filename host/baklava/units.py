"""Joins C++ sources into one *unit*, so that a tool reads the headers that they share only once."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from pathlib import Path

from baklava.locations import ROOT

# Formatted code starts a line with what it declares outside any class or function. Functions that
# differ in their parameters can stand together.
DECLARED = re.compile(
    r"(?:(?:struct|class|enum class|enum) |(?!using namespace|template)[\w\[][^(={;]*?[ *&])"
    r"(\w+(?:\(\S*|(?=[{;]| [={:])))"
)

INCLUDE = re.compile(r'^#include (["<](.*)[">])', re.MULTILINE)
# Opens a namespace, or defines a function of one.
ADDS_TO_A_NAMESPACE = re.compile(r"^namespace \w|^[\w\[][^(=]* [a-z][\w:]*::\w+\(", re.MULTILINE)

Names = Callable[[Path], set[Hashable]]


@cache
def read(source: Path) -> str:
    return (ROOT / source).read_text(encoding="utf-8")


def is_leaf(source: Path) -> bool:
    """As a program or a test mostly is. All that it declares can go into a namespace of its own."""
    return source.suffix == ".cc" and not ADDS_TO_A_NAMESPACE.search(read(source))


def grouped(sources: Sequence[Path], takes: Names, needs: Names, most: int) -> list[list[Path]]:
    """No source needs a name that one before it in its group takes."""
    groups: list[tuple[set[Hashable], list[Path]]] = []
    for source in sources:
        needed = needs(source)
        for taken, members in groups:
            if taken.isdisjoint(needed) and len(members) < most:
                taken |= takes(source)
                members.append(source)
                break
        else:
            groups.append((takes(source), [source]))
    return [members for _, members in groups]


def _headers(source: Path) -> Iterator[str]:
    for spelled, name in INCLUDE.findall(read(source)):
        is_beside = spelled.startswith('"') and (ROOT / source.parent / name).exists()
        yield f'"{source.parent / name}"' if is_beside else spelled


def text(sources: Sequence[Path], is_enclosed: Callable[[Path], bool]) -> str:
    """The headers of an enclosed source come first, so that they stay outside its namespace."""
    lines = []
    for number, source in enumerate(sorted(sources, key=is_enclosed, reverse=True)):
        include = f'#include "{source}"'
        if len(sources) == 1:
            lines += [include]
        elif is_enclosed(source):
            lines += [f"#include {header}" for header in _headers(source)]
            space = re.sub(r"\W", "_", str(source))
            lines += [f"namespace {space} {{", include, "}"]
        elif " main(" in read(source):
            lines += [f"#define main main{number}", include, "#undef main"]
        else:
            lines += [include]
    return "".join(f"{line} // NOLINT\n" for line in lines)
