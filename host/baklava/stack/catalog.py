"""Finds descriptions. A built-in type is any program of the product's that carries one."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from baklava import host_files, locations
from baklava.kit import note
from baklava.stack.description import Description, Shape, parse_description
from baklava.stack.keys import Key, Kind
from baklava.stack.problems import one_of


@cache
def _description_in(program: Path, _modified: int) -> Description:
    notes = note.read(program)
    description = Description()
    if notes.description is not None:
        description = parse_description(notes.description, f"{program}: its server.toml")
    if notes.kit_routes is None:
        return description
    # The kit knows these from the layer's code.
    return replace(
        description,
        exports=description.exports or Shape.SAME,
        routes=notes.kit_routes,
        layer=True,
        per_app=True,
        redirects=notes.redirects,
        passes_to_first=not notes.redirects,
        keys={"bypass": Key(Kind.FLAG), **description.keys},
    )


def description_of(program: Path) -> Description:
    if not (program.is_file() and os.access(program, os.R_OK)):
        return Description()  # Checking the stack says what is wrong with it.
    return _description_in(program.absolute(), program.stat().st_mtime_ns)


def check_program(program: Path) -> None:
    """Refuses a user's program that the root task would."""
    host_files.check_program(program)
    ours = note.read(locations.PROGRAMS / "console").interface_versions
    if ours.isdisjoint(note.read(program).interface_versions):
        raise ValueError(f"{program} was built for another version of Baklava; rebuild it")


def built_in(name: str) -> Description | None:
    """Reads only that one program."""
    if name not in _programs():
        return None
    description = description_of(locations.PROGRAMS / name)
    return description if description.is_written and description.listed else None


def _programs() -> list[str]:
    folder = locations.PROGRAMS
    names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    return [name for name in names if not name.startswith("test-")]


def types() -> dict[str, Description]:
    found = {name: description_of(locations.PROGRAMS / name) for name in _programs()}
    return {name: each for name, each in found.items() if each.is_written and each.listed}


def types_that(have: Callable[[Description], object]) -> str:
    """Their names, for a message that says what a stack lacks."""
    return one_of(name for name, description in types().items() if have(description))
