"""What `check` prints: each app's servers from the top down, and where its calls will go."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from baklava.sizes import format_size
from baklava.stack.model import (
    Access,
    Cache,
    Disk,
    Fat,
    Layer,
    OwnLayer,
    Partition,
    Ramdisk,
    Server,
    Stack,
    Stacked,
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
    return tree


def _column(stack: Stack, name: str) -> dict[str, Server]:
    """The server `name` and those under it, as far as there is only one way down."""
    column = {name: stack.servers[name]}
    while len(below := column[name].below) == 1:
        name = below[0].server
        column[name] = stack.servers[name]
    return column


def _route(column: dict[str, Server], right: str) -> str:
    """The lowest server that every one above it lets calls go straight to."""
    undecided = []
    for name, server in column.items():
        if (passing := server.kit_routes) is not None:
            if right not in passing:
                break
        elif isinstance(server, OwnLayer) and len(server.below) == 1:
            undecided.append(name)
        elif not (isinstance(server, Stacked) and server.leaves_data_path):
            break
    if undecided:
        return f"{name}, unless {' or '.join(undecided)} keeps the data path"
    return name


def _refusal(column: dict[str, Server], app: str, right: str) -> str | None:
    for name, server in column.items():
        if isinstance(server, Fat | Disk) and server.read_only and right == "write":
            return f"refused by {name}, which is read-only"
    for name, server in column.items():
        if isinstance(server, Access) and not any(
            rule.app in ("*", app) and right in rule.allow for rule in server.rules
        ):
            return f"refused by {name}, where no rule allows it"
        if isinstance(server, Fat):
            break  # Below a volume, the calls are the fat server's own.
    return None


def print_picture(stack: Stack) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, width=UNLIMITED)
    drawn: set[str] = set()
    for name, app in stack.apps.items():
        tree = Tree(_label(name, ["app", *([f"{app.transfer} mode"] if app.transfer else [])]))
        tree.children = [_draw(stack, place, drawn) for place in app.below]
        console.print(tree)
        if app.root:
            column = _column(stack, app.root.server)
            console.print(f"base {app.root.server}")
            for right in ("read", "write"):
                console.print(f"{right} {_refusal(column, name, right) or _route(column, right)}")
        console.print()
    for name in reversed(stack.servers):
        if name not in drawn:
            console.print("used by no app:")
            console.print(_draw(stack, Place(name), drawn))
            console.print()
