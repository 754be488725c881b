"""From a stack file to a checked Stack, or to a refusal that names every mistake."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.sizes import MIB
from baklava.stack import branches, media, overlays, wiring
from baklava.stack.choices import NO_CHOICES, Choices, apply_choices
from baklava.stack.keys import Reader
from baklava.stack.model import Stack
from baklava.stack.problems import Problems, suggest
from baklava.stack.recognisers import tell_formats
from baklava.stack.tables import read_app, read_server
from baklava.stack.values import MAX_NAME_BYTES, NAME

VERSION = 1
MAX_FILE_BYTES = MIB
MAX_DEPTH = 32
_TOO_DEEP = f"tables and arrays are nested more than {MAX_DEPTH} deep"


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


def _read_tables(document: Mapping[str, Any], folder: Path, problems: Problems) -> Stack:
    known = ("version", "server", "app")
    for key in document:
        if key not in known:
            problems.add("", key, "unknown key" + suggest(key, known))
    if document.get("version", VERSION) != VERSION:
        problems.add("", "version", f"is {document['version']!r}; this Baklava reads {VERSION}")
    stack = Stack({}, {})
    for name, table in _tables(document, "server", problems):
        if server := read_server(Reader(problems, f"server.{name}", folder), table, folder):
            stack.servers[name] = server
    for name, table in _tables(document, "app", problems):
        if app := read_app(Reader(problems, f"app.{name}", folder), table, folder):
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
    branches.fold(stack, problems)
    wiring.check_counts(stack, problems)
    wiring.check_exclusions(stack, problems)
    wiring.sort_servers(stack, problems)
    wiring.check_places(stack, problems)
    wiring.check_mount_points(stack, problems)
    wiring.check_volumes(stack, problems)
    wiring.check_disks(stack, problems)
    wiring.check_host_files(stack, problems)
    problems.refuse_if_any()
    wiring.warn_of_idle_patterns(stack, problems)
    if choices.operates:
        branches.keep_only_volume(stack)
    tell_formats(stack)
    stack = overlays.cover_stack_file(stack, choices) if choices.covers else stack
    media.provide(stack, choices)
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
