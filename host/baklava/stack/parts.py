"""The types that the command's own stacks are made of, from stacks/parts/default.toml."""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.stack import catalog
from baklava.stack.keys import Kind, Reader
from baklava.stack.model import Doorbell, Server, Stack
from baklava.stack.problems import Problems
from baklava.stack.tables import read_server
from baklava.stack.values import Place

DOORBELL = Doorbell(0x3E8, 5)


@cache
def table() -> dict[str, Any]:
    return tomllib.loads((locations.STACK_PARTS / "default.toml").read_text(encoding="utf-8"))


def bottom_name() -> str:
    return str(table()["bottom"])


def server(kind: str, *on: str, **keys: object) -> Server:
    """A built-in one. `keys` are as in a stack file."""
    problems = Problems("")
    below = {"on": on[0]} if on else {}
    made = read_server(Reader(problems, kind), {"type": kind, **below, **keys}, Path())
    problems.refuse_if_any()
    assert made
    return replace(made, on=[Place(name) for name in on])


def unplaced(kind: str) -> Server:
    """A built-in one that is yet to be told what it is on."""
    return replace(server(kind, bottom_name()), on=[])


def beside(stack: Stack, bottom: Server, file: Path, read_only: bool) -> Server:
    """A disk for one more host file, which reaches the guest in the way that `bottom`'s does."""
    disk = bottom if bottom.disk else server(table()["attached"])
    keys = {Kind.ATTACHED_FILE: file, "index": len(stack.disks), "read_only": read_only}
    return disk.with_keys(keys | {"sector_size": 512})


def on_host(old: Server, image: Path) -> Server:
    """In place of `old`, one whose bytes the proxy of `baklava mount` reads and writes."""
    program = locations.PROGRAMS / table()["on_host"]
    description = catalog.description_of(program)
    kept = {name: old.keys.get(name, key.default) for name, key in description.keys.items()}
    new = replace(old, type=table()["attached"], program=program, description=description)
    new = replace(new, keys={}, doorbell=DOORBELL)
    return new.with_keys(kept).with_keys({Kind.ATTACHED_FILE: image}).telling(**DOORBELL.options)
