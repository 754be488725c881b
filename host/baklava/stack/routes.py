"""Where an app's calls will go, as far as the stack file says."""

from collections.abc import Iterator
from dataclasses import dataclass

from baklava.stack.model import Access, Disk, Fat, OwnLayer, Server, Stack, Stacked, View
from baklava.stack.values import Place, names_of


@dataclass(frozen=True)
class Step:
    """A server on the way down, and the part of its tree that the way leads through."""

    name: str
    server: Server
    path: str
    read_only: bool


Column = list[Step]


def columns(stack: Stack, place: Place, under: str = "") -> Iterator[tuple[str, Column]]:
    """Each way down from `place`, with the directory whose files take it. Views fork them."""
    server = stack.servers[place.server]
    ways: list[tuple[str, Place, bool]] = []
    if isinstance(server, View):
        ways = list(server.mounts_from(place.path))
    elif len(server.below) == 1:
        (below,) = server.below
        path = below.path if isinstance(server, Fat) else below.path + place.path
        ways = [("", Place(below.server, path), isinstance(server, Fat) and server.read_only)]
    if not ways:
        read_only = isinstance(server, Disk) and server.read_only
        yield under or "/", [Step(place.server, server, place.path, read_only)]
    for point, below, read_only in ways:
        for directory, column in columns(stack, below, under + point):
            yield directory, [Step(place.server, server, place.path, read_only), *column]


def _target(column: Column, right: str) -> str:
    """The lowest server that every one above it lets calls go straight to."""
    undecided = []
    for step in column:
        server = step.server
        if (passing := server.kit_routes) is not None:
            if right not in passing:
                break
        elif isinstance(server, OwnLayer) and len(server.below) == 1:
            undecided.append(step.name)
        elif not (isinstance(server, Stacked | View) and server.leaves_data_path):
            break
    if undecided:
        return f"{step.name}, unless {' or '.join(undecided)} keeps the data path"
    return step.name


def _may_allow(access: Access, app: str, right: str, path: str) -> bool:
    """False only if no file under `path` can have the right."""
    names = names_of(path)
    for rule in access.rules:
        if rule.app not in ("*", app):
            continue
        pattern = names_of(rule.path)
        fixed = pattern[: pattern.index("**")] if "**" in pattern else pattern
        fits = all(
            part == name or bool({"*", "?", "[", "~"} & set(part + name))
            for part, name in zip(fixed, names, strict=False)
        )
        if right in rule.allow and fits and ("**" in pattern or len(fixed) >= len(names)):
            return True
        if right not in rule.allow and pattern == [*names[: len(fixed)], "**"]:
            return False
    return False


def _refusal(column: Column, app: str, right: str) -> str | None:
    for step in column:
        if step.read_only and right == "write":
            why = "whose mount is" if isinstance(step.server, View) else "which is"
            return f"refused by {step.name}, {why} read-only"
    for step in column:
        if isinstance(step.server, Access) and not _may_allow(step.server, app, right, step.path):
            return f"refused by {step.name}, where no rule allows it"
        if isinstance(step.server, Fat):
            break  # Below a volume, the calls are the fat server's own.
    return None


def describe(column: Column, app: str) -> Iterator[str]:
    """The lines that the shell's `route` starts with."""
    keepers = (step for step in column if not isinstance(step.server, View))
    yield f"base {next(keepers, column[0]).name}"
    for right in ("read", "write"):
        yield f"{right} {_refusal(column, app, right) or _target(column, right)}"
