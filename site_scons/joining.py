"""Chooses which sources of a program are compiled as one unit, which takes half the time.

A source's private names stay its own: none joins a unit in which a word of its text is taken.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

from baklava import units

# More would save little, and make each edit slow to try.
MOST_SOURCES = 14
# Each of their folders is one program, whatever subfolders it has.
PROGRAMS = ("apps", "host", "servers")

PRIVATE = re.compile(r"^namespace \{$(.*?)^\} // namespace$", re.MULTILINE | re.DOTALL)
NO_CODE = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')
UNQUALIFIED = re.compile(r"(?<![\w.])(?<!->)(?<!::)[A-Za-z_]\w*")
STANDS_ALONE = re.compile(r"^int main\(|^#define ", re.MULTILINE)


def _is_enclosed(source: Path) -> bool:
    return "TEST_CASE" in units.read(source) and units.is_leaf(source)


def _private_names(source: Path) -> set[Hashable]:
    blocks = [] if _is_enclosed(source) else PRIVATE.findall(units.read(source))
    found = (units.DECLARED.match(line) for block in blocks for line in block.splitlines())
    return {declared[1].partition("(")[0] for declared in found if declared}


def _words(source: Path) -> set[Hashable]:
    return set(UNQUALIFIED.findall(NO_CODE.sub("", units.read(source))))


def groups(sources: Sequence[Path]) -> list[list[Path]]:
    """By folder, so that the programs which link the same one share its units."""
    folders: dict[Path, list[Path]] = defaultdict(list)
    for source in sorted(sources):
        is_written = source.suffix == ".cc" and source.parts[0] != "build"
        if not is_written or STANDS_ALONE.search(units.read(source)):
            folders[source].append(source)
        else:
            is_program = source.parts[0] in PROGRAMS
            folders[Path(*source.parts[:2]) if is_program else source.parent].append(source)
    return [
        group
        for members in folders.values()
        for group in (
            units.grouped(members, _private_names, _words, MOST_SOURCES)
            if len(members) > 1
            else [members]
        )
    ]


def text(group: Sequence[Path]) -> str:
    return units.text(group, _is_enclosed)
