"""Where an app's calls will go, as far as the stack file says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from baklava.stack import rules
from baklava.stack.model import Server, Stack
from baklava.stack.values import Place


@dataclass(frozen=True)
class Step:
    """A server on the way down, and the part of its tree that the way leads through."""

    name: str
    server: Server
    path: str
    entrances: Sequence[str]  # what `root` and `on` keys name there: a connection must read those
    read_only: bool


Column = list[Step]


@dataclass(frozen=True)
class Way:
    """The servers that the files under a directory pass. Views fork them."""

    directory: str
    column: Column
    hidden: Sequence[str]  # the mount points beneath the directory, from there


def _columns(stack: Stack, place: Place, entrances: Sequence[str]) -> Iterator[tuple[str, Column]]:
    server = stack.servers[place.server]
    forks: list[tuple[str, Place, bool]] = []
    entrances_below: list[str] = []  # A view needs no right to the directories that it mounts.
    if server.mounts:
        forks = [(point, each.on, each.read_only) for point, each in stack.mounts_from(place)]
    elif len(server.below) == 1:
        (below,) = server.below
        path, entrances_below = below.path, [below.path]
        if not server.description.is_format:
            path += place.path
            entrances_below += [below.path + each for each in entrances]
        forks = [("", Place(below.server, path), server.read_only)]
    step = Step(place.server, server, place.path, sorted(set(entrances) - {""}), server.read_only)
    if not forks:
        yield "", [step]
    for point, below, read_only in forks:
        for inner, column in _columns(stack, below, entrances_below):
            here = replace(step, path=place.path + point + inner, read_only=read_only)
            yield point + inner, [here, *column]


def _target(column: Column, right: str) -> str:
    """The lowest server that every one above it lets calls go straight to."""
    undecided = []
    for step in column:
        passing = step.server.routes
        if step is column[-1] or (passing is not None and right not in passing):
            break
        if passing is None:
            undecided.append(step.name)
    if undecided:
        return f"{step.name}, unless {' or '.join(undecided)} keeps the data path"
    return step.name


def _gate(step: Step, label: str, right: str, hidden: Sequence[str]) -> rules.Gate:
    written = [(f"{step.path}{inner}/**", False) for inner in hidden] + [
        (rule["path"], right in rule["allow"])
        for rule in step.server.keys["rules"]
        if rules.applies_to(rule["app"], label)
    ]
    return rules.Gate(written, step.path)


def _may_allow(gates: list[rules.Gate], on_fat: bool, is_file: bool | None) -> bool:
    """False only if the gates together allow no file, however the volume spells its names."""
    readings = [[gate.on_fat() for gate in gates]] + [gates] * (not on_fat)
    return any(
        (is_file is not False and all(map(rules.allows_place, each)))
        or (not is_file and rules.allowed_beneath(each) is not None)
        for each in readings
    )


def _denier(stack: Stack, way: Way, app: str, right: str) -> str | None:
    """The first access server that leaves no file with the right."""
    label, hidden = app, way.hidden
    is_file = False if stack.apps[app].is_shell else None
    passed: list[rules.Gate] = []
    for index, step in enumerate(way.column):
        server = step.server
        if server.description.judges:
            volume = next(filterfalse(_passes_labels, way.column[index:]), step)
            on_fat = volume.server.description.ignores_case
            passed.append(_gate(step, label, right, hidden))
            reading = _gate(step, label, "read", ())
            enters = all(
                _may_allow([replace(reading, path=path)], on_fat, is_file=True)
                for path in step.entrances
            )
            if not enters or not _may_allow(passed, on_fat, is_file):
                return step.name
        elif not (server.description.is_written or _passes_labels(step)):
            break  # Only its program knows under which label it calls.
        elif not _passes_labels(step):
            label, hidden, is_file, passed = step.name, (), True, []
    return None


def _passes_labels(step: Step) -> bool:
    return step.server.description.per_app


def _refusal(stack: Stack, way: Way, app: str, right: str) -> str | None:
    for step in way.column:
        if step.read_only and right == "write":
            why = "whose mount is" if step.server.mounts else "which is"
            return f"refused by {step.name}, {why} read-only"
    denier = _denier(stack, way, app, right)
    return denier and f"refused by {denier}, where no rule allows it"


def ways(stack: Stack, root: Place) -> list[Way]:
    found = list(_columns(stack, root, (root.path,)))
    result = []
    for directory, column in found:
        inner = [
            each.removeprefix(directory) for each, _ in found if each.startswith(directory + "/")
        ]
        result.append(
            Way(directory or "/", column, [each for each in inner if not {"*", "?"} & set(each)])
        )
    return result


def describe(stack: Stack, way: Way, app: str) -> Iterator[str]:
    """The lines that the shell's `route` starts with."""
    keepers = (step for step in way.column if not step.server.description.hands_over)
    yield f"base {next(keepers, way.column[0]).name}"
    for right in ("read", "write"):
        yield f"{right} {_refusal(stack, way, app, right) or _target(way.column, right)}"
