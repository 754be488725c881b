"""Tells each server that picks a partition which formats there are, and which of them to take."""

from baklava.stack import catalog
from baklava.stack.description import Description
from baklava.stack.keys import Kind
from baklava.stack.model import Stack


def _openers_of(stack: Stack, lowest: str) -> dict[str, Description]:
    """The servers that recognise a format, and are on `lowest` with only layers between."""
    reached, found = {lowest}, {}
    for name, server in stack.servers.items():  # Each comes after those that it is on.
        if any(place.server in reached for place in server.on):
            if server.description.formats:
                found[server.type] = server.description
            elif server.is_layer:
                reached.add(name)
    return found


def tell_formats(stack: Stack) -> None:
    for name, server in stack.having(Kind.PARTITION_NUMBER).items():
        above = _openers_of(stack, name)
        known = above | {kind: each for kind, each in catalog.types().items() if each.formats}
        formats = [
            {"type": kind, **signature.arguments}
            for kind, description in known.items()
            for signature in description.formats
        ]
        stack.servers[name] = server.telling(formats=formats, wanted=list(above or known))
