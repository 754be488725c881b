"""A user's stack as it is and without their layers, each direct and proxied."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from baklava import locations
from baklava.errors import BaklavaError
from baklava.sizes import format_size
from baklava.stack import catalog
from baklava.stack.conformance import choose_app, choose_places
from baklava.stack.keys import Kind
from baklava.stack.model import Server, Stack
from baklava.stack.problems import suggest
from baklava.stack.values import Place
from baklava.stack.wiring import misfit

from ..suites import PATHS


@dataclass(frozen=True)
class Variant:
    stack: Stack
    top: Place
    app: str  # Whose rights the benchmarks have.
    path: str = PATHS[0]
    left_out: Sequence[str] = ()

    @property
    def title(self) -> str:
        return f"{self.path}, without {', '.join(self.left_out)}" if self.left_out else self.path

    @property
    def servers(self) -> list[str]:
        """Those that the benchmarks use, from the top down."""
        beneath = self.stack.beneath(self.top.server)
        return [name for name in reversed(self.stack.servers) if name in beneath]

    @property
    def has_disk(self) -> bool:
        return not self.stack.disks.keys().isdisjoint(self.servers)


def _check_disks(stack: Stack) -> None:
    """That `in_memory` can load them."""
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    for name, disk in stack.disks.items():
        if not disk.image:
            raise BaklavaError(f"[server.{name}] image: is missing; set it, or give --disk FILE")
        if not disk.image.is_file() or disk.image.stat().st_size > room:
            raise BaklavaError(
                f"{disk.image}: instructions are counted on a copy in memory, so give an image file"
                f" of at most {format_size(room)}"
            )
        room -= disk.image.stat().st_size


def whole(stack: Stack, app: str | None) -> Variant:
    _check_disks(stack)
    if not stack.servers:
        raise BaklavaError("--stack: the stack has no server to measure")
    app = choose_app(stack, app)
    top, *others = choose_places(stack, app, [], every=False)
    if others:
        tops = ", ".join(map(str, [top, *others]))
        raise BaklavaError(f"--stack: {tops} are all tops; add an app whose root is one of them")
    # A restart would hide a crash in a figure.
    servers = {name: replace(each, restart=False) for name, each in stack.servers.items()}
    return Variant(replace(stack, servers=servers), top, app)


def _why_it_stays(stack: Stack, name: str) -> str | None:
    server = stack.servers[name]
    if not server.below:
        return "it is on no other server"
    if server.description.is_format or misfit(stack, server.below[0], server.description.exports):
        return "what it is on is not of the kind that it exports"
    return None


def layers(variant: Variant, named: Sequence[str]) -> list[str]:
    """Those to leave out. By default they are the user's own programs, as far as they can be."""
    stack, servers = variant.stack, variant.servers
    for name in named:
        if name not in stack.servers:
            raise BaklavaError(f"--without: there is no server '{name}'" + suggest(name, servers))
        if name not in servers:
            raise BaklavaError(f"--without: '{name}' is not beneath '{variant.top}', the top")
        if why := _why_it_stays(stack, name):
            raise BaklavaError(f"--without: '{name}' can't be left out, since {why}")
    own = [name for name in servers if "/" in stack.servers[name].type]
    return [name for name in servers if name in (named or own) and not _why_it_stays(stack, name)]


def _past(stack: Stack, names: Collection[str], place: Place) -> Place:
    """What takes the place of a server that is left out: the first of those that it is on."""
    while place.server in names:
        mount, first = stack.mounted_at(place), stack.servers[place.server].below[0]
        place = mount.on if mount else Place(first.server, first.path + place.path)
    return place


def without(variant: Variant, names: Sequence[str]) -> Variant:
    stack = variant.stack

    def moved(server: Server) -> Server:
        mounts = {at: replace(x, on=_past(stack, names, x.on)) for at, x in server.mounts.items()}
        on = [_past(stack, names, place) for place in server.on]
        return replace(server, on=on).with_keys({Kind.MOUNTS: mounts or None})

    servers = {name: moved(each) for name, each in stack.servers.items() if name not in names}
    top = _past(stack, names, variant.top)
    return replace(variant, stack=replace(stack, servers=servers), top=top, left_out=names)


def _proxying(server: Server) -> Server:
    if "bypass" in server.description.keys:
        return server.with_keys({"bypass": False})
    return server if server.description.is_written else server.telling(bypass=False)


def proxied(variant: Variant) -> Variant:
    servers = {name: _proxying(each) for name, each in variant.stack.servers.items()}
    return replace(variant, stack=replace(variant.stack, servers=servers), path=PATHS[1])


def in_memory(variant: Variant) -> Variant:
    """With a ramdisk for each disk. Whether a driver has to wait for an interrupt is chance, and
    costs more instructions than a light layer does."""
    program = locations.PROGRAMS / "ramdisk"
    description = catalog.description_of(program)
    defaults = {name: key.default for name, key in description.keys.items()}
    ramdisk = Server("ramdisk", program, description, restart=False).with_keys(defaults)
    servers = {
        name: ramdisk.with_keys({Kind.LOADED_FILE: each.disk.image}) if each.disk else each
        for name, each in variant.stack.servers.items()
    }
    return replace(variant, stack=replace(variant.stack, servers=servers))


def never_proxying(variant: Variant, names: Sequence[str]) -> list[str]:
    """Those of `names` that routes may pass even in `variant`, a proxied one."""
    return [name for name in names if variant.stack.servers[name].routes != ()]
