"""What `check` prints: each app's servers from the top down, and where its calls will go."""

from collections.abc import Collection

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from baklava.sizes import format_size
from baklava.stack import routes
from baklava.stack.keys import Key, Kind
from baklava.stack.model import Server, Stack
from baklava.stack.values import Place, names_of

# Rich would cut a tree's long lines short; the terminal can wrap them.
UNLIMITED = 1 << 16


def _shown(key: Key, value: object) -> str | None:
    if value is None or value is False:
        return key.shown_unset
    if isinstance(value, list):
        value = len(value)
    elif key.kind is Kind.SIZE and isinstance(value, int):
        value = format_size(value)
    return key.shown and key.shown.replace("{s}", "s" * (value != 1)).replace("{}", str(value))


def _details(server: Server) -> list[str]:
    details: list[str | None] = [server.type]
    if ramdisk := server.ramdisk:
        details += [format_size(ramdisk.capacity), str(ramdisk.image or "blank")]
    if disk := server.disk:
        details.append(f"{disk.bus} {disk.index}")
    details += ["read-only"] * server.read_only
    details += [_shown(key, server.keys.get(name)) for name, key in server.description.keys.items()]
    details += ["no bypass"] * (not server.bypass)
    return [detail for detail in details if detail]


def _label(name: object, details: list[str]) -> Text:
    return Text.assemble((str(name), "bold"), f" ({', '.join(details)})")


def _draw(stack: Stack, place: Place, drawn: set[str]) -> Tree:
    server = stack.servers[place.server]
    frozen = ["read-only"] * (server.only_reads_at(place.path) and not server.read_only)
    if place.server in drawn:
        return Tree(_label(place, [*frozen, "see above"]))
    drawn.add(place.server)
    tree = Tree(_label(place, [*_details(server), *frozen]))
    tree.children = [_draw(stack, below, drawn) for below in server.below]
    if server.mounts:
        for child, (written, mount) in zip(tree.children, server.mounts.items(), strict=True):
            assert isinstance(child.label, Text)
            point = "/" + "/".join(names_of(written))
            child.label = Text(f"{point}{', read-only' * mount.read_only}: ") + child.label
    return tree


def print_picture(stack: Stack, refused: Collection[routes.Question] = ()) -> None:
    """`refused` are those of routes.questions(stack) to which the servers have said no."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, width=UNLIMITED)
    drawn: set[str] = set()
    for name, app in stack.apps.items():
        tree = Tree(_label(name, ["app", *([f"{app.transfer} mode"] if app.transfer else [])]))
        tree.children = [_draw(stack, place, drawn) for place in app.below]
        console.print(tree)
        for way in routes.ways(stack, app.root) if app.root else ():
            if heading := routes.heading(way):
                console.print(heading)
            for line in routes.describe(stack, way, name, refused):
                console.print(line)
        console.print()
    for name in reversed(stack.servers):
        if name not in drawn:
            console.print("used by no app:")
            console.print(_draw(stack, Place(name), drawn))
            console.print()
