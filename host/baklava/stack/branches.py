"""Servers whose volumes have branches.

A writer must have its volume to itself. So the tables that open branches of one file become one
server, which shows each version as a directory, and each table's name stands for its directory.
"""

from collections.abc import Mapping
from dataclasses import replace

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack.choices import without_branches
from baklava.stack.keys import Kind
from baklava.stack.model import SHELL, App, Server, Stack
from baklava.stack.problems import Problems
from baklava.stack.values import ALL_BRANCHES, Place


def _shared_keys(server: Server) -> dict[str, object]:
    own = server.description.key_of(Kind.BRANCH), "read_only", "format", "label"
    keys = {name: server.keys.get(name) for name in server.description.keys if name not in own}
    return keys | {"patience": server.patience, "restart": server.restart}


def _check(tables: Mapping[str, Server], problems: Problems) -> None:
    first = next(iter(tables))
    shared = _shared_keys(tables[first])
    writers = {each.value_of(Kind.BRANCH): x for x, each in tables.items() if not each.read_only}
    for name, server in tables.items():
        for key, value in _shared_keys(server).items():
            if value != shared[key]:
                message = f"must be as for '{first}', since one server opens all branches"
                problems.add(f"server.{name}", key, message)
        branch = server.value_of(Kind.BRANCH)
        rivals = [x for own, x in writers.items() if branch in (own, ALL_BRANCHES)]
        if server.read_only and rivals:
            message = f"'{rivals[0]}' writes there; make a view's mount of that read-only instead"
            problems.add(f"server.{name}", "read_only", message)


def _joined(tables: Mapping[str, Server]) -> Server:
    first = next(iter(tables.values()))
    frozen = [each.value_of(Kind.BRANCH) for each in tables.values() if each.read_only]
    only_reads = len(frozen) == len(tables)
    given = {key: value for each in tables.values() for key, value in each.keys.items() if value}
    server = first.with_keys(given).with_keys({Kind.BRANCH: ALL_BRANCHES, "read_only": only_reads})
    return server if only_reads else server.telling(frozen=frozen)


def _move(stack: Stack, tops: Mapping[str, Place]) -> None:
    def moved(place: Place) -> Place:
        top = tops.get(place.server, Place(place.server))
        return Place(top.server, top.path + place.path)

    for name, server in stack.servers.items():
        mounts = {point: replace(each, on=moved(each.on)) for point, each in server.mounts.items()}
        server = server.with_keys({Kind.MOUNTS: mounts})
        stack.servers[name] = replace(server, on=[*map(moved, server.on)])
    for name, app in stack.apps.items():
        stack.apps[name] = replace(app, root=app.root and moved(app.root))


def fold(stack: Stack, problems: Problems) -> None:
    """The server has the name of the first of its tables."""
    files: dict[object, dict[str, Server]] = {}
    for name, server in stack.having(Kind.BRANCH).items():
        if server.value_of(Kind.BRANCH) is not None and server.on:
            files.setdefault((server.program, *server.on), {})[name] = server
    tops = {}
    for tables in (each for each in files.values() if len(each) > 1):
        _check(tables, problems)
        first, *others = tables
        stack.servers[first] = _joined(tables)
        for name in others:
            del stack.servers[name]
        for name, server in tables.items():
            branch = server.value_of(Kind.BRANCH)
            tops[name] = Place(first, "" if branch == ALL_BRANCHES else f"/{branch}")
    if tops:
        _move(stack, tops)


def keep_only_volume(stack: Stack) -> None:
    """Ends a checked stack at its server with branches, which then has no version in use."""
    names = list(stack.having(Kind.BRANCH))
    if not names:
        raise without_branches("--stack: the stack")
    if len(names) > 1:
        raise BaklavaError(f"--stack: several volumes have branches: {', '.join(names)}")
    kept = stack.beneath(names[0])
    stack.servers = {name: each for name, each in stack.servers.items() if name in kept}
    stack.servers[names[0]] = stack.servers[names[0]].with_keys({Kind.BRANCH: ALL_BRANCHES})
    stack.apps = {SHELL: App(locations.PROGRAMS / "shell", Place(names[0]))}
