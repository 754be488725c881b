"""What `check` prints: each app's servers from the top down, and where its calls will go."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from baklava.sizes import format_size
from baklava.stack import routes
from baklava.stack.model import (
    Access,
    Cache,
    Disk,
    Fat,
    Layer,
    Partition,
    Ramdisk,
    Server,
    Stack,
    View,
)
from baklava.stack.values import Place

# Rich would cut a tree's long lines short; the terminal can wrap them.
UNLIMITED = 1 << 16


def _details(server: Server) -> list[str]:
    details = [server.type]
    if isinstance(server, Ramdisk):
        details += [format_size(server.capacity), str(server.image or "blank")]
    if isinstance(server, Disk):
        details += [f"{server.bus} {server.index}"] + ["read-only"] * server.read_only
        details += [str(server.image)] if server.image else []
    if isinstance(server, Partition):
        details.append(f"number {server.number}" if server.number else "the one with FAT")
    if isinstance(server, Cache):
        details.append(format_size(server.size))
    if isinstance(server, Access):
        details.append(f"{len(server.rules)} rule{'s' * (len(server.rules) != 1)}")
    if isinstance(server, Fat):
        details += ["read-only"] * server.read_only + ["formats a blank volume"] * server.format
    if isinstance(server, Layer) and not server.bypass:
        details.append("no bypass")
    return details


def _label(name: object, details: list[str]) -> Text:
    return Text.assemble((str(name), "bold"), f" ({', '.join(details)})")


def _draw(stack: Stack, place: Place, drawn: set[str]) -> Tree:
    server = stack.servers[place.server]
    if place.server in drawn:
        return Tree(_label(place, ["see above"]))
    drawn.add(place.server)
    tree = Tree(_label(place, _details(server)))
    tree.children = [_draw(stack, below, drawn) for below in server.below]
    if isinstance(server, View):
        for child, (point, mount) in zip(tree.children, server.mounts.items(), strict=True):
            assert isinstance(child.label, Text)
            child.label = Text(f"{point}{', read-only' * mount.read_only}: ") + child.label
    return tree


def print_picture(stack: Stack) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, width=UNLIMITED)
    drawn: set[str] = set()
    for name, app in stack.apps.items():
        tree = Tree(_label(name, ["app", *([f"{app.transfer} mode"] if app.transfer else [])]))
        tree.children = [_draw(stack, place, drawn) for place in app.below]
        console.print(tree)
        for way in routes.ways(stack, app.root) if app.root else ():
            if any(isinstance(step.server, View) for step in way.column):
                console.print(f"under {way.directory}")
            for line in routes.describe(stack, way, name):
                console.print(line)
        console.print()
    for name in reversed(stack.servers):
        if name not in drawn:
            console.print("used by no app:")
            console.print(_draw(stack, Place(name), drawn))
            console.print()
