"""Turns a stack into one whose only app is the gateway to the host."""

from dataclasses import replace

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack.description import Shape
from baklava.stack.model import SHELL, App, Doorbell, Stack
from baklava.stack.values import Place
from baklava.stack.wiring import misfit

DOORBELL = Doorbell(0x2F8, 3)


def _only(names: list[str], kind: str) -> str:
    if len(names) > 1:
        raise BaklavaError(
            f"--stack: has several {kind} ({', '.join(names)}); the mount shows the root of"
            f" [app.{SHELL}], so add that"
        )
    return names[0]


def _label_and_root(stack: Stack) -> tuple[str, Place]:
    if stack.apps:
        name = SHELL if SHELL in stack.apps else _only(list(stack.apps), "apps")
        root = stack.apps[name].root
        assert root  # In a stack with servers, every app has one.
        return name, root
    covered = {place.server for server in stack.servers.values() for place in server.below}
    tops = [name for name in stack.servers if name not in covered]
    return SHELL, Place(_only(tops, "top servers"))


def with_gateway(stack: Stack) -> Stack:
    label, root = _label_and_root(stack)
    if problem := misfit(stack, root, Shape.TREE):
        raise BaklavaError(f"--stack: a mount {problem}")
    gateway = App(
        program=locations.PROGRAMS / "gateway",
        root=root,
        args=[f"{key}={value}" for key, value in DOORBELL.options.items()],
        operator=True,
        label=label,  # So that the rules apply.
        doorbell=DOORBELL,
    )
    name = "gateway"
    while name in stack.servers:
        name += "_"
    # This lets the gateway make the image whole while it goes on serving it.
    formats = {name: each.telling(clean_at_sync=True) for name, each in stack.formats.items()}
    return replace(stack, servers=stack.servers | formats, apps={name: gateway})
