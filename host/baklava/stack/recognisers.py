"""Tells servers which formats there are: to pick a partition by, or to name what they refuse."""

from collections.abc import Mapping
from functools import cache

from baklava.stack import catalog, parts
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


@cache
def openers() -> dict[str, Description]:
    """The types that recognise a format; those of volumes before those of containers."""
    found = [(name, each) for name, each in catalog.types().items() if each.formats]
    return dict(sorted(found, key=lambda item: not item[1].is_format))


def signatures(types: Mapping[str, Description]) -> list[dict[str, object]]:
    return [
        {"type": kind, **signature.arguments}
        for kind, description in types.items()
        for signature in description.formats
    ]


def tell_formats(stack: Stack) -> None:
    for name, server in stack.having(Kind.PARTITION_NUMBER).items():
        above = _openers_of(stack, name)
        known = above | openers()
        stack.servers[name] = server.telling(
            formats=signatures(known),
            wanted=list(above or known),
            preferred=parts.table()["preferred"],
        )
    for name, server in stack.formats.items():
        if server.type in openers():
            told = server.telling(formats=signatures(openers()), own_type=server.type)
            stack.servers[name] = told
