"""From a stack file to a checked Stack, or to a refusal that names every mistake."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from baklava import host_files, locations
from baklava.errors import BaklavaError
from baklava.sizes import MIB
from baklava.stack import luks, wiring
from baklava.stack.choices import NO_CHOICES, Choices, apply_choices
from baklava.stack.model import SERVER_TYPES, App, Disk, OwnLayer, Server, Stack, Table
from baklava.stack.options import flatten
from baklava.stack.problems import Problems, suggest
from baklava.stack.values import MAX_NAME_BYTES, NAME

VERSION = 1
MAX_FILE_BYTES = MIB
MAX_DEPTH = 32
_TOO_DEEP = f"tables and arrays are nested more than {MAX_DEPTH} deep"

T = TypeVar("T", bound=Table)


def _tables(
    document: Mapping[str, Any], kind: str, problems: Problems
) -> Iterator[tuple[str, Any]]:
    tables = document.get(kind, {})
    if not isinstance(tables, dict):
        problems.add("", kind, f"must be tables with names, such as [{kind}.NAME]")
        return
    for name, table in tables.items():
        if not isinstance(table, dict):
            problems.add(kind, name, f"belongs in a table with a name, such as [{kind}.NAME]")
        elif not NAME.fullmatch(name) or len(name.encode()) > MAX_NAME_BYTES:
            message = (
                f"a name has up to {MAX_NAME_BYTES} bytes of letters, digits, '_', '-' and '.'"
            )
            problems.add(f"{kind}.{name}", "", message)
        else:
            yield name, table


def _server_model(name: str, table: Mapping[str, Any], problems: Problems) -> type[Server] | None:
    kind = table.get("type")
    if isinstance(kind, str) and "/" in kind:
        return OwnLayer
    if isinstance(kind, str) and kind in SERVER_TYPES:
        return SERVER_TYPES[kind]
    if kind is None:
        problems.add(f"server.{name}", "type", "is missing" + suggest("", SERVER_TYPES))
    else:
        hint = suggest(str(kind), SERVER_TYPES)
        own = "" if hint.endswith("?") else ', or give a path such as "./my-layer"'
        problems.add(f"server.{name}", "type", f"unknown type {kind!r}{hint}{own}")
    return None


def _validate(
    model: type[T], label: str, table: dict[str, Any], folder: Path, problems: Problems
) -> T | None:
    for key, value in flatten(table):
        if "\0" in key + value:
            problems.add(label, key, "contains a NUL character")
        if "=" in key and model is OwnLayer:
            problems.add(label, key, "a key cannot contain '='")
    try:
        return model.model_validate(table, context={"folder": folder})
    except ValidationError as invalid:
        problems.add_invalid(label, model, invalid)
        return None


def _read_tables(document: Mapping[str, Any], folder: Path, problems: Problems) -> Stack:
    known = ("version", "server", "app")
    for key in document:
        if key not in known:
            problems.add("", key, "unknown key" + suggest(key, known))
    if document.get("version", VERSION) != VERSION:
        problems.add("", "version", f"is {document['version']!r}; this Baklava reads {VERSION}")
    stack = Stack({}, {})
    for name, table in _tables(document, "server", problems):
        model = _server_model(name, table, problems)
        if model and (server := _validate(model, f"server.{name}", table, folder, problems)):
            stack.servers[name] = server
    for name, table in _tables(document, "app", problems):
        if app := _validate(App, f"app.{name}", table, folder, problems):
            stack.apps[name] = app
    return stack


def parse_stack(
    document: Mapping[str, Any],
    folder: Path = Path(),
    source: str = "",
    choices: Choices = NO_CHOICES,
) -> Stack:
    """Checks parsed TOML. Its paths are relative to `folder`."""
    problems = Problems(source)
    stack = _read_tables(document, folder, problems)
    problems.refuse_if_any()
    if not stack.servers and not stack.apps:
        problems.add("", "", "is empty: it has no [server.NAME] or [app.NAME] table")
        problems.refuse_if_any()

    apply_choices(stack, choices)
    wiring.check_counts(stack, problems)
    wiring.sort_servers(stack, problems)
    wiring.check_places(stack, problems)
    wiring.check_volumes(stack, problems)
    wiring.check_disks(stack, problems)
    wiring.check_host_files(stack, problems)
    problems.refuse_if_any()
    wiring.warn_of_idle_rules(stack, problems)
    return stack


def _check_bounds(value: object, path: Path, key: str = "", depth: int = 0) -> None:
    """tomllib has none, and messages and options are made by recursion and by `str`."""
    if depth > MAX_DEPTH:
        raise BaklavaError(f"{path}: {_TOO_DEEP}")
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
        raise BaklavaError(f"{path}: {key}: TOML's numbers have at most 64 bits")
    if isinstance(value, dict):
        for name, item in value.items():
            _check_bounds(item, path, name, depth + 1)
    for item in value if isinstance(value, list) else []:
        _check_bounds(item, path, key, depth + 1)


def load_stack(path: Path, choices: Choices = NO_CHOICES) -> Stack:
    try:
        document = tomllib.loads(host_files.read_text(path, MAX_FILE_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise BaklavaError(f"{path}: not a TOML stack file: {error}") from error
    except ValueError as error:
        raise BaklavaError(str(error)) from error
    except RecursionError as error:
        raise BaklavaError(f"{path}: {_TOO_DEEP}") from error
    _check_bounds(document, path)
    try:
        return parse_stack(document, path.parent, str(path), choices)
    except OSError as error:
        raise BaklavaError(f"{path}: {error.filename}: {error.strerror}") from error


def _luks_partitions(image: Path, choices: Choices) -> list[int | None]:
    """Those that the user may mean. Of several, the partition server will ask for one."""
    volumes = luks.volumes_on(image)
    meant = [number for number in volumes if choices.partition in (None, number)]
    encrypted = [number for number in meant if volumes[number].is_luks]
    if choices.key_files and not encrypted:
        where = f"partition {choices.partition} of " if choices.partition else ""
        raise BaklavaError(f"--key-file: {where}{image} holds no LUKS volume")
    return encrypted if choices.key_files or len(meant) == 1 else []


def default_stack(choices: Choices = NO_CHOICES) -> Stack:
    """A shell that may do anything to the given image or disk, or else to the demo volume."""
    if choices.disks and choices.images:
        raise BaklavaError("give --image or --disk, not both; or name a stack file with both kinds")
    plain = _default_stack(replace(choices, key_files=()), encrypted=False)
    image = (plain.ramdisks | plain.of_type(Disk))["disk"].image
    encrypted = _luks_partitions(image, choices) if image else []
    if len(encrypted) == 1 and choices.partition is None:
        choices = replace(choices, partition=encrypted[0])
    return _default_stack(choices, encrypted=True) if encrypted else plain


def _default_stack(choices: Choices, encrypted: bool) -> Stack:
    servers: dict[str, dict[str, Any]] = {
        "disk": {"type": "ramdisk", "image": str(locations.DEMO_VOLUME)},
        "partition": {"type": "partition", "on": "disk"},
    }
    if encrypted:
        servers["crypt"] = {"type": "crypt", "on": "partition"}
    if choices.disks:
        servers["disk"] = {"type": "disk"}
    # Routes end at a cache, and those of a plain mount have to reach the host.
    if choices.disks or (choices.mounted and encrypted):
        servers["cache"] = {"type": "cache", "on": list(servers)[-1]}
    servers["fat"] = {"type": "fat", "on": list(servers)[-1]}
    if not choices.mounted:  # There it would cost each call a crossing, and show nobody anything.
        everything = {"path": "/**", "allow": ["read", "write"]}
        servers["guard"] = {"type": "access", "on": "fat", "rules": [everything]}
    apps = {"shell": {"program": "shell", "root": list(servers)[-1]}}
    return parse_stack({"server": servers, "app": apps}, choices=choices)
