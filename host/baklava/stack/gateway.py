"""Turns a stack into one whose only app is the gateway to the host."""

from dataclasses import replace
from typing import Any, ClassVar

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack.model import SHELL, App, Doorbell, Fat, Shape, Stack
from baklava.stack.values import Place
from baklava.stack.wiring import misfit


class Gateway(App):
    """Acts in the name of one of the stack's own apps, so that the access rules apply."""

    doorbell: ClassVar = Doorbell(0x2F8, 3)

    acts_as: str

    @property
    def label(self) -> str:
        return self.acts_as

    @property
    def is_driver(self) -> bool:
        return True


class MountedFat(Fat):
    """Lets the gateway make the image whole while it goes on serving it."""

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"clean_at_sync": True}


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
    gateway = Gateway.model_construct(
        program=locations.PROGRAMS / "gateway",
        root=root,
        args=[f"{key}={value}" for key, value in Gateway.doorbell.options.items()],
        operator=True,
        acts_as=label,
    )
    name = "gateway"
    while name in stack.servers:
        name += "_"
    fats = {
        name: MountedFat.model_construct(**dict(fat)) for name, fat in stack.of_type(Fat).items()
    }
    return replace(stack, servers=stack.servers | fats, apps={name: gateway})
