"""Where an app's calls will go, as far as the stack file says."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from baklava.stack.description import RIGHTS, Shape
from baklava.stack.model import Server, Stack
from baklava.stack.values import Place, names_of


@dataclass(frozen=True)
class Step:
    """A server on the way down, and the part of its tree that the way leads through."""

    name: str
    server: Server
    path: str
    entrances: Sequence[str]  # what `root` and `on` keys name there: a connection must read those
    read_only: bool
    choice: Place | None = None  # which of several servers below the way leads to
    copies_to: "Sequence[Step] | None" = None  # where it makes the changes, if not on this way


Column = list[Step]


@dataclass(frozen=True)
class Way:
    """The servers that the files under a directory pass. Views fork them, and so does any
    server that is on several."""

    directory: str
    column: Column
    hidden: Sequence[str]  # the mount points beneath the directory, from there


@dataclass(frozen=True)
class Question:
    """For a server that judges: might its rules give this app this right to anything there?"""

    server: str
    app: str
    right: str
    path: str
    beneath: bool  # It is about what is beneath `path`, and not about that itself.
    ignores_case: bool
    hidden: tuple[str, ...] = ()  # Directories that don't count, as mounts cover them.


def _followed(server: Server) -> Sequence[Place]:
    """Those of its `on` to which a way leads."""
    if server.description.passes_to_first:
        return server.on[:1]
    return (
        () if len(server.on) > 1 and server.routes is not None and not server.routes else server.on
    )


def _columns(stack: Stack, place: Place, entrances: Sequence[str]) -> Iterator[tuple[str, Column]]:
    server = stack.servers[place.server]
    description = server.description
    only_reads = server.only_reads_at(place.path)
    step = Step(place.server, server, place.path, sorted(set(entrances) - {""}), only_reads)
    forks: list[tuple[str, Step, Place, list[str]]] = [
        # A view needs no right to the directories that it mounts.
        (point, replace(step, read_only=each.read_only), each.on, [])
        for point, each in stack.mounts_from(place)
    ]
    followed = _followed(server)
    keeps_paths = description.layer if len(followed) > 1 else not description.is_format
    for below in followed:
        path, ways_in = below.path, [below.path]
        if keeps_paths and not description.redirects:
            path += place.path
            ways_in += [below.path + each for each in entrances]
        chosen = replace(step, choice=below) if len(followed) > 1 else step
        forks.append(("", chosen, Place(below.server, path), ways_in))
    if not forks:
        yield "", [step]
    first: Column | None = None
    for index, (point, fork, below, ways_in) in enumerate(forks):
        for inner, column in _columns(stack, below, ways_in):
            first = first or column
            copies_to = first if index and description.changes_only_first else None
            here = replace(fork, path=place.path + point + inner, copies_to=copies_to)
            yield point + inner, [here, *column]


def _column_for(way: Way, right: str) -> Column:
    """The servers that must allow it."""
    for index, step in enumerate(way.column):
        if right == "write" and step.copies_to:
            return [*way.column[: index + 1], *step.copies_to]
    return way.column


def _target(column: Column, right: str) -> str:
    """The lowest server that every one above it lets calls go straight to."""
    undecided = []
    for step in column:
        passing = step.server.routes
        copies = right == "write" and step.copies_to
        if step is column[-1] or copies or (passing is not None and right not in passing):
            break
        if passing is None:
            undecided.append(step.name)
    if undecided:
        return f"{step.name}, unless {' or '.join(undecided)} keeps the data path"
    return step.name


def _plain(path: str) -> str:
    return "/".join(names_of(path))


def _obstacles(stack: Stack, way: Way, app: str, right: str) -> Iterator[list[Question]]:
    """From the top down. A server leaves no file with the right if it denies all of one list."""
    label, hidden = app, way.hidden
    beneath = [True] if stack.apps[app].is_shell else [False, True]
    column = _column_for(way, right)
    for index, step in enumerate(column):
        description = step.server.description
        if description.judges:
            lower = [each.server for each in column[index:]]
            volumes = (each.description for each in lower if not each.description.per_app)
            folds = next(volumes, description).ignores_case
            # Above mounts, an entrance may be on another volume than the files.
            entrance_folds = folds and not any(each.mounts for each in lower)
            for path in step.entrances:
                yield [Question(step.name, label, "read", _plain(path), False, entrance_folds)]
            covered = tuple(_plain(step.path + each) for each in hidden)
            yield [
                Question(step.name, label, right, _plain(step.path), each, folds, covered)
                for each in beneath
            ]
        if description.redirects:
            hidden, beneath = (), [False, True]
        if description.per_app:
            continue
        if not description.is_written:
            break  # Only its program knows under which label it calls.
        label, hidden = step.name, ()
        beneath = [False] if description.on is Shape.FILE else [False, True]


def questions(stack: Stack) -> set[Question]:
    """Those whose answers `describe` needs."""
    return {
        question
        for name, app in stack.apps.items()
        for way in (ways(stack, app.root) if app.root else ())
        for right in RIGHTS
        for obstacle in _obstacles(stack, way, name, right)
        for question in obstacle
    }


def _refusal(
    stack: Stack, way: Way, app: str, right: str, refused: Collection[Question]
) -> str | None:
    for step in _column_for(way, right):
        if step.read_only and right == "write":
            why = "whose mount is" if step.server.mounts else "which is"
            return f"refused by {step.name}, {why} read-only"
    for obstacle in _obstacles(stack, way, app, right):
        if all(question in refused for question in obstacle):
            return f"refused by {obstacle[0].server}, where no rule allows it"
    return None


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


def heading(way: Way) -> str:
    """Which files it is the way of. Empty if it is that of all."""
    words = [f"under {way.directory}"] * any(step.server.mounts for step in way.column)
    words += [f"where {step.name} uses {step.choice}" for step in way.column if step.choice]
    return ", ".join(words)


def describe(stack: Stack, way: Way, app: str, refused: Collection[Question]) -> Iterator[str]:
    """The lines that the shell's `route` starts with."""
    keepers = (step for step in way.column if not step.server.description.hands_over)
    yield f"base {next(keepers, way.column[0]).name}"
    for right in RIGHTS:
        refusal = _refusal(stack, way, app, right, refused)
        yield f"{right} {refusal or _target(way.column, right)}"
