"""The types that the command's own stacks are made of, from stacks/parts/default.toml."""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.stack import catalog
from baklava.stack.keys import Kind
from baklava.stack.model import Doorbell, Server

DOORBELL = Doorbell(0x3E8, 5)


@cache
def table() -> dict[str, Any]:
    return tomllib.loads((locations.STACK_PARTS / "default.toml").read_text(encoding="utf-8"))


def bottom_name() -> str:
    return str(table()["bottom"])


def on_host(old: Server, image: Path) -> Server:
    """In place of `old`, one whose bytes the proxy of `baklava mount` reads and writes."""
    program = locations.PROGRAMS / table()["on_host"]
    description = catalog.description_of(program)
    kept = {name: old.keys.get(name, key.default) for name, key in description.keys.items()}
    new = replace(old, type=table()["attached"], program=program, description=description, keys={})
    return new.with_keys(kept).with_keys({Kind.ATTACHED_FILE: image}).telling(**DOORBELL.options)
