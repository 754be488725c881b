"""Turns a stack into one whose apps are the conformance suite."""

from collections.abc import Sequence
from dataclasses import replace

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack.description import Shape
from baklava.stack.model import SHELL, App, Stack
from baklava.stack.problems import suggest
from baklava.stack.values import Place, parse_place
from baklava.stack.wiring import MAX_APPS, misfit


def choose_app(stack: Stack, name: str | None) -> str:
    if name is None:
        connected = [name for name, app in stack.apps.items() if app.root]
        return SHELL if SHELL in connected or not connected else connected[0]
    if name not in stack.apps:
        raise BaklavaError(f"--app: there is no app '{name}'" + suggest(name, stack.apps))
    return name


def _place(stack: Stack, text: str) -> Place:
    try:
        place = parse_place(text)
    except ValueError as error:
        raise BaklavaError(f"--server: {error}") from error
    if problem := misfit(stack, place, None):
        raise BaklavaError(f"--server: {problem}")
    return place


def choose_places(stack: Stack, app: str, servers: Sequence[str], every: bool) -> list[Place]:
    """From the top down: a server is done with before the suite writes beneath it."""
    root = stack.apps[app].root if app in stack.apps else None
    places = [_place(stack, text) for text in servers]
    if every:
        places += [*([root] if root else []), *map(Place, stack.servers)]
    elif not places:
        covered = {place.server for server in stack.servers.values() for place in server.below}
        places = [root] if root else [Place(name) for name in stack.servers if name not in covered]
    if not places:
        raise BaklavaError("the stack has no server to test")
    height = list(stack.servers)
    places = sorted(dict.fromkeys(places), key=lambda place: -height.index(place.server))
    if len(places) >= MAX_APPS:
        raise BaklavaError(f"one run tests at most {MAX_APPS - 1} servers; pick some with --server")
    return places


def choose_tree(stack: Stack, places: Sequence[Place]) -> Place:
    if len(places) > 1:
        raise BaklavaError("--cuts works through one server at a time; name it with --server")
    if problem := misfit(stack, places[0], Shape.TREE):
        raise BaklavaError(f"--cuts {problem}")
    return places[0]


def with_suite(stack: Stack, app: str, places: Sequence[Place]) -> Stack:
    """The stack's own apps are left out, since they could change the files under test."""
    program = locations.PROGRAMS / "conform"
    # Each holds the suite's connection to one server, in the name of one of the stack's own apps.
    partners = {
        f"partner{number}": App(program, place, label=app, daemon=True)
        for number, place in enumerate(places)
    }
    arguments = [word for name, each in partners.items() for word in (name, str(each.root))]
    suite = App(program, args=arguments)
    # A restart could hide a crash, and let the case pass at its second try.
    servers = {name: replace(each, restart=False) for name, each in stack.servers.items()}
    return replace(stack, servers=servers, apps={SHELL: suite, **partners})
