"""From one table of a stack file to a server or an app."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.stack import catalog
from baklava.stack.description import COMMON_KEYS, Description, Shape
from baklava.stack.keys import MAX_BELOW, Key, Kind, Reader
from baklava.stack.model import App, Bus, Server
from baklava.stack.options import flatten
from baklava.stack.problems import suggest
from baklava.stack.values import filled_text

_MODES = "auto", "string", "registers", "fpage", "window", "mapped", "ring"
APP_KEYS = {
    "program": Key(Kind.ANY, required=True),
    "root": Key(Kind.PLACE),
    "args": Key(Kind.TEXT, array=True),
    "transfer": Key(Kind.TEXT, one_of=_MODES),
    "operator": Key(Kind.FLAG),
    "daemon": Key(Kind.FLAG),
}


def _check_text(reader: Reader, table: Mapping[str, Any]) -> None:
    for key, value in flatten(table):
        if "\0" in key + value:
            reader.complain(key, "contains a NUL character")


def _find_type(reader: Reader, written: object, folder: Path) -> tuple[Path, Description] | None:
    if isinstance(written, str) and "/" in written:
        return folder / written, catalog.description_of(folder / written)
    if isinstance(written, str) and (description := catalog.built_in(written)):
        return locations.PROGRAMS / written, description
    if written is None:
        reader.complain("type", "is missing" + suggest("", catalog.types()))
    else:
        hint = suggest(str(written), catalog.types())
        own = "" if hint.endswith("?") else ', or give a path such as "./my-layer"'
        reader.complain("type", f"unknown type {written!r}{hint}{own}")
    return None


def _most_on(description: Description) -> int:
    if description.on is Shape.NOTHING or description.key_of(Kind.MOUNTS):
        return 0
    return description.most_on if description.on else MAX_BELOW


def read_server(reader: Reader, table: Mapping[str, Any], folder: Path) -> Server | None:
    _check_text(reader, table)
    if not (found := _find_type(reader, table.get("type"), folder)):
        return None
    program, description = found
    described = COMMON_KEYS | dict(description.keys)
    if most_on := _most_on(description):
        several = most_on > 1 and isinstance(table.get("on"), list)
        described["on"] = Key(Kind.PLACE, required=True, array=several)
    # A driver gets devices, and with no IOMMU all memory. Only the stack file can allow that.
    is_driver = description.devices or description.key_of(Kind.ATTACHED_FILE)
    asks_much = "/" in table["type"] and is_driver
    if asks_much:
        described["driver"] = Key(Kind.FLAG)
        if not table.get("driver"):
            reader.complain("driver", "must be true for a program that drives a device")
    if not description.is_written:
        described = dict.fromkeys(table, Key(Kind.ANY)) | described
    keys = reader.table(described, table)
    for key, _ in flatten({name: each for name, each in table.items() if _is_any(described, name)}):
        if "=" in key:
            reader.complain(key, "a key cannot contain '='")
    if description.key_of(Kind.ATTACHED_FILE) and keys.get("bus") is not None:
        reader.value(Key(Kind.TEXT, one_of=[*map(str, Bus)]), keys["bus"], "bus")
    if asks_much:
        keys.pop("driver", None)
    on = keys.pop("on", [])
    on = on if isinstance(on, list) else [on]
    least_on = description.least_on
    is_short = len(on) < least_on and (on or table.get("on") == [])
    if len(on) > most_on or (description.on and most_on and is_short):
        takes = f"{least_on} to {most_on}" if least_on < most_on else most_on
        reader.complain("on", f"names {len(on)} server{'s' * (len(on) != 1)}; it takes {takes}")
    common = {name: keys.pop(name, None) for name in COMMON_KEYS}
    return Server(program=program, description=description, on=on, keys=keys, **common)


def _is_any(described: Mapping[str, Key], name: str) -> bool:
    return name in described and described[name].kind is Kind.ANY


def _find_program(name: str, folder: Path) -> Path:
    if "/" not in name and (name == "shell" or (locations.PROGRAMS / name).is_file()):
        return locations.PROGRAMS / name
    if "/" in name or (folder / name).is_file():
        return folder / name
    raise ValueError(f"'{name}' is neither a built-in program, such as \"shell\", nor a file")


def read_app(reader: Reader, table: Mapping[str, Any], folder: Path) -> App | None:
    _check_text(reader, table)
    keys = reader.table(APP_KEYS, table)
    try:
        if "program" in keys:
            return App(_find_program(filled_text(keys.pop("program")), folder), **keys)
    except ValueError as error:
        reader.complain("program", str(error))
    return None
