"""Turns a user's stack into those that the trials boot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from baklava import locations
from baklava.stack import catalog
from baklava.stack.keys import Kind
from baklava.stack.model import SHELL, App, Server, Stack
from baklava.stack.values import Place

MAX_DIRECTORIES = 3  # The check of their names takes time that grows fast with their number.
POWER = "(power)"  # No stack file can give a server this name.


def _disks(stack: Stack) -> list[str]:
    """The ramdisks and disks that can be written."""
    return [
        name
        for name, server in stack.servers.items()
        if (server.ramdisk or server.disk) and not server.read_only
    ]


def _writes_to_disk(stack: Stack, place: Place) -> bool:
    server = stack.servers[place.server]
    if server.read_only:
        return False
    if server.mounts:
        mount = stack.mounted_at(place)
        return bool(mount and not mount.read_only and _writes_to_disk(stack, mount.on))
    return place.server in _disks(stack) or any(
        _writes_to_disk(
            stack, Place(on.server, on.path + place.path if server.is_layer else on.path)
        )
        for on in server.on
    )


def _mount_points(stack: Stack, place: Place) -> Iterator[str]:
    server = stack.servers[place.server]
    if server.is_layer:
        yield from _mount_points(stack, Place(server.on[0].server, server.on[0].path + place.path))
    elif server.mounts:
        yield from (path for path, _ in stack.mounts_from(place))


@dataclass(frozen=True)
class Subject:
    """A stack, as far as an app's root leads into it."""

    stack: Stack
    app: str
    root: Place

    @property
    def servers(self) -> list[str]:
        """From the top down."""
        reached = self.stack.beneath(self.root.server)
        return [name for name in reversed(self.stack.servers) if name in reached]

    @property
    def places(self) -> list[str]:
        """Paths from the root, each on a volume that may be written and is stored on a disk."""
        paths = dict.fromkeys(["", *_mount_points(self.stack, self.root)])
        beneath = {path: Place(self.root.server, self.root.path + path) for path in paths}
        durable = [path for path, place in beneath.items() if _writes_to_disk(self.stack, place)]
        return [path or "/" for path in durable[:MAX_DIRECTORIES]]

    @property
    def obstacle(self) -> str | None:
        """Why it can't be tested, if that shows without a boot."""
        servers = [self.stack.servers[name] for name in self.servers]
        if not any(server.ramdisk or server.disk for server in servers):
            return "it is on no disk or ramdisk, so nothing in it could outlast a power cut"
        return None if self.places else "all that it keeps on a disk or ramdisk is read-only"

    def _with_apps(self, servers: dict[str, Server], **apps: App) -> Stack:
        restarting = {name: replace(each, restart=True) for name, each in servers.items()}
        return replace(self.stack, servers=restarting, apps=apps)

    def _app(self, *arguments: object) -> App:
        program = locations.PROGRAMS / "cuts"
        return App(program, self.root, [*map(str, arguments)], operator=True, label=self.app)

    def for_kills(self, seed: int, count: int, victims: Sequence[str]) -> Stack:
        worker = self._app("work", seed, *self.places)
        killer = replace(self._app("kill", seed, count, *victims), root=None, daemon=True)
        return self._with_apps(self.stack.servers, **{SHELL: worker, "killer": killer})

    def for_cuts(self, seed: int, count: int) -> Stack:
        """One server lies on all the disks, so that the power fails for all at once."""
        disks, grown = _disks(self.stack), self.stack.with_growth().servers

        def moved(place: Place) -> Place:
            return Place(POWER, f"/{disks.index(place.server)}") if place.server in disks else place

        program = locations.PROGRAMS / "power"
        power = Server("power", program, catalog.description_of(program), [*map(Place, disks)])
        servers = {name: grown[name] for name in disks} | {POWER: power}
        for name, server in grown.items():
            if name not in disks:
                mounts = {x: replace(each, on=moved(each.on)) for x, each in server.mounts.items()}
                server = server.with_keys({Kind.MOUNTS: mounts})
                servers[name] = replace(server, on=[*map(moved, server.on)])
        worker = self._app("cut", seed, count, *self.places)
        return self._with_apps(servers, shell=replace(worker, also_on=[Place(POWER, "/switch")]))
