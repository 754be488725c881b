"""The servers that export no files, which the host adds to a stack that needs them."""

from dataclasses import replace

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack import catalog, parts
from baklava.stack.model import Server, Stack
from baklava.stack.values import Place, parse_place
from baklava.stack.wiring import MAX_SERVERS


def with_services(stack: Stack, keyboard: bool = False) -> Stack:
    """They come first, so that a passphrase can be typed. A second call adds nothing."""
    table = parts.table()["services"]
    names = {each.type: name for name, each in stack.servers.items()}
    added: dict[str, Server] = {}

    def provide(wanted: Place) -> Place:
        kind = wanted.server
        if kind not in names:
            below = [provide(parse_place(table["on"][kind]))] if kind in table["on"] else []
            name = kind
            while name in (*stack.names, *stack.apps):
                name += "_"
            names[kind], program = name, locations.PROGRAMS / kind
            added[name] = Server(kind, program, catalog.description_of(program), uses=below)
        return Place(names[kind], wanted.path)

    def supplied(server: Server) -> Server:
        if server.disk and (kind := table["buses"].get(server.disk.bus)):
            return replace(server, uses=[provide(Place(kind))])
        return server

    if keyboard:
        provide(Place(table["keyboard"]))
    servers = {name: supplied(server) for name, server in stack.servers.items()}
    recipes = {name: supplied(recipe) for name, recipe in stack.recipes.items()}
    if added and len(added) + len(servers) > MAX_SERVERS:
        raise BaklavaError(f"with {', '.join(added)}, the stack has over {MAX_SERVERS} servers")
    return replace(stack, servers=added | servers, recipes=recipes)
