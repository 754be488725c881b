"""A checked stack. All that is particular to a type of server comes from its description."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.sizes import MIB, round_up
from baklava.stack.code_pages import characters_of
from baklava.stack.description import Description, Shape
from baklava.stack.keys import HOST_FILES, Kind, Mount
from baklava.stack.reports import Report
from baklava.stack.time_zones import changes_of
from baklava.stack.values import Place, names_of

# The app that takes -c commands.
SHELL = "shell"
PARCEL = "--put"  # The name of its memory, which no server can have.


class Bus(StrEnum):
    VIRTIO = "virtio"
    AHCI = "ahci"
    NVME = "nvme"
    SD = "sd"
    USB = "usb"

    @property
    def devices(self) -> Sequence[str]:
        """Its controllers, as a description would name them."""
        return {
            Bus.VIRTIO: ["1af4:1001", "1af4:1042"],
            Bus.AHCI: ["010601"],
            Bus.NVME: ["010802"],
            Bus.SD: ["0805"],
        }.get(self, [])

    @property
    def has_ports(self) -> bool:
        """A controller may have several disks, which only a driver can count."""
        return self in (Bus.AHCI, Bus.SD)


@dataclass(frozen=True)
class Doorbell:
    """A serial port through which the host and a task wake each other."""

    port: int
    line: int

    @property
    def options(self) -> dict[str, Any]:
        return {"doorbell_port": self.port, "doorbell_line": self.line}


@dataclass(frozen=True)
class Ramdisk:
    """The memory of a server with a loaded file, which the host fills and can save."""

    image: Path | None
    size: int | None
    room: int | None = None  # To grow into, if it can. The memory's last word then has its length.

    @property
    def length(self) -> int:
        return self.image.stat().st_size if self.image else self.size or 0

    @property
    def capacity(self) -> int:
        return self.length if self.room is None else round_up(self.length + self.room + 8, MIB)


@dataclass(frozen=True)
class Disk:
    """The device of a server with an attached file. A PC has its own, and needs no image."""

    image: Path | None
    bus: Bus
    index: int
    sector_size: int
    read_only: bool
    grows: bool = False

    @property
    def image_bytes(self) -> int | None:
        """The image's length, where QEMU's device may be longer."""
        if self.image and self.image.is_file():
            size = self.image.stat().st_size
            is_longer = self.grows or self.bus is Bus.SD or size % max(self.sector_size, 1)
            return size if is_longer else None
        if self.image and self.bus is Bus.SD and os.access(self.image, os.R_OK):
            with self.image.open("rb") as device:
                return device.seek(0, os.SEEK_END)
        return None


@dataclass(frozen=True)
class Server:
    type: str
    program: Path
    description: Description
    on: Sequence[Place] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    uses: Sequence[Place] = ()  # Servers that it calls, and that export no files.
    told: Mapping[str, Any] = field(default_factory=dict)  # Arguments that the host adds.
    # These two are the root task's business, and don't reach the server's program.
    patience: int | None = None
    restart: bool | None = None
    doorbell: Doorbell | None = None  # Of one whose disk is the host's to read and write.
    # By name. A server below may have one of them run in this one's place.
    alternatives: Mapping[str, "Server"] = field(default_factory=dict)

    def has(self, kind: Kind) -> bool:
        return self.description.key_of(kind) is not None

    def value_of(self, kind: Kind) -> Any:
        """That of its one key of this kind, or None."""
        return self.keys.get(name) if (name := self.description.key_of(kind)) else None

    def with_keys(self, keys: Mapping[str, object]) -> "Server":
        """Each is a key's kind or its name. None unsets it, and one that it lacks is skipped."""
        changed = dict(self.keys)
        for key, value in keys.items():
            name = self.description.key_of(key) if isinstance(key, Kind) else key
            if name and name in self.description.keys:
                changed[name] = value
        changed = {key: each for key, each in changed.items() if each is not None}
        others = {name: each.with_keys(keys) for name, each in self.alternatives.items()}
        return replace(self, keys=changed, alternatives=others)

    def telling(self, **arguments: object) -> "Server":
        others = {name: each.telling(**arguments) for name, each in self.alternatives.items()}
        return replace(self, told={**self.told, **arguments}, alternatives=others)

    def _known(self, name: str, otherwise: Any) -> Any:
        """A key whose name means something to the host, unless the server is undescribed."""
        return self.keys.get(name, otherwise) if name in self.description.keys else otherwise

    @property
    def mounts(self) -> Mapping[str, Mount]:
        return self.value_of(Kind.MOUNTS) or {}

    @property
    def below(self) -> list[Place]:
        return [*self.on, *(mount.on for mount in self.mounts.values())]

    @property
    def connections(self) -> list[Place]:
        """What the root task opens for it. It opens the subtrees of its mounts itself, as the
        rules below may keep one from some of its apps."""
        return [*self.on, *(Place(each.on.server) for each in self.mounts.values()), *self.uses]

    @property
    def is_layer(self) -> bool:
        return self.description.layer and len(self.on) == 1

    @property
    def read_only(self) -> bool:
        return self.description.read_only or bool(self._known("read_only", False))

    def only_reads_at(self, path: str) -> bool:
        """As `read_only`, or in a version that it has been told to show so."""
        return self.read_only or "".join(names_of(path)[:1]) in self.told.get("frozen", ())

    @property
    def bypass(self) -> bool:
        return bool(self._known("bypass", True))

    @property
    def routes(self) -> Sequence[str] | None:
        """Which of "read" and "write" pass it; None if only its program knows."""
        return self.description.routes if self.bypass else ()

    @property
    def memory(self) -> int:
        """What its keys claim of the guest's."""
        described = self.description.keys.items()
        own: int = sum(self.keys.get(name, 0) for name, key in described if key.memory)
        return max([own, *(each.memory for each in self.alternatives.values())])

    @property
    def ramdisk(self) -> Ramdisk | None:
        if not self.has(Kind.LOADED_FILE):
            return None
        room = self._known("room", None) if self.told.get("grows") else None
        return Ramdisk(self.value_of(Kind.LOADED_FILE), self._known("size", None), room)

    @property
    def disk(self) -> Disk | None:
        if not self.has(Kind.ATTACHED_FILE):
            return None
        image = self.value_of(Kind.ATTACHED_FILE)
        return Disk(
            image,
            Bus(self._known("bus", Bus.VIRTIO)),
            self._known("index", 0),
            self._known("sector_size", 512),
            self.read_only,
            bool(self.told.get("grows") and image and image.is_file() and not self.read_only),
        )

    @property
    def options(self) -> dict[str, Any]:
        """What reaches the server's program."""
        options = {} if self.description.is_written else dict(self.keys)
        for name, key in self.description.keys.items():
            value = self.keys.get(name)
            if key.kind is Kind.TIME_ZONE and self.value_of(Kind.UTC_OFFSET) is None:
                value = changes_of(value)
            if value is None or key.kind in HOST_FILES:
                continue
            if key.kind is Kind.CODE_PAGE:
                value = characters_of(value)
            if key.kind is Kind.MOUNTS:
                value = [_mount_options(point, mount) for point, mount in self.mounts.items()]
            options[key.argument or name] = value
        options |= self.told
        if (disk := self.disk) and (size := disk.image_bytes) is not None:
            options.setdefault("image_bytes", size)
        if disk and not disk.grows:
            options.pop("grows", None)
        if (ramdisk := self.ramdisk) and ramdisk.room is not None:
            options["image_bytes"] = ramdisk.length
        return options


def _mount_options(point: str, mount: Mount) -> dict[str, Any]:
    point, path = ("/".join(names_of(each)) for each in (point, mount.on.path))
    return {"point": point, "path": path, "read_only": mount.read_only}


@dataclass(frozen=True)
class App:
    program: Path
    root: Place | None = None
    args: Sequence[str] = ()
    transfer: str | None = None
    operator: bool | None = None
    daemon: bool = False  # The run doesn't wait for it.
    label: str | None = None  # The name that rules know it by, if that is not its own.
    doorbell: Doorbell | None = None  # With one, it also has a region of memory of its own.
    also_on: Sequence[Place] = ()  # What it may connect to, beside its root.

    @property
    def below(self) -> list[Place]:
        return [self.root, *self.also_on] if self.root else []

    @property
    def is_shell(self) -> bool:
        return self.program == locations.PROGRAMS / "shell"

    @property
    def is_operator(self) -> bool:
        """Whether it may inspect and kill servers, and power off."""
        if self.operator is not None:
            return self.operator
        return self.is_shell or self.program == locations.PROGRAMS / "bench"


@dataclass(frozen=True)
class Draft:
    """An overlay's file that the host provides, empty, for each boot."""

    path: Path | None  # None for one that has no name, and ends with the machine.
    was_empty: bool = False  # It was there already.
    image: Path | None = None  # Its backing file, if it has a name.


@dataclass
class Stack:
    """Once it has passed every check, each server comes after those that it is on."""

    servers: dict[str, Server]
    apps: dict[str, App]
    warnings: list[str] = field(default_factory=list)
    # The arguments that ask servers to check what the host has guessed.
    guesses: dict[str, Mapping[str, object]] = field(default_factory=dict)
    spare: set[str] = field(default_factory=set)  # Another stack can do without these servers.
    revise: Callable[[Report], "Stack"] | None = None  # Gives that other stack.
    drafts: dict[str, Draft] = field(default_factory=dict)
    # What servers have asked for. They start one after another, and each gives it back.
    boot_memory: Mapping[str, int] = field(default_factory=dict)
    parcel: Path | None = None  # Files for the shell to unpack before its first command.
    recipes: Mapping[str, Server] = field(default_factory=dict)  # For operators to start.
    loose_disks: Mapping[str, Disk] = field(default_factory=dict)  # For those to open.

    def having(self, kind: Kind) -> dict[str, Server]:
        return {name: each for name, each in self.servers.items() if each.has(kind)}

    @property
    def ramdisks(self) -> dict[str, Ramdisk]:
        return {name: found for name, each in self.servers.items() if (found := each.ramdisk)}

    @property
    def loaded(self) -> dict[str, Ramdisk]:
        """All memory that the host fills before boot."""
        return self.ramdisks | ({PARCEL: Ramdisk(self.parcel, None)} if self.parcel else {})

    @property
    def disks(self) -> dict[str, Disk]:
        return {name: found for name, each in self.servers.items() if (found := each.disk)}

    @property
    def all_disks(self) -> dict[str, Disk]:
        """Those that the machine gets."""
        return {**self.disks, **self.loose_disks}

    def with_growth(self, has_host: bool = True) -> "Stack":
        """Tells the servers below one that `grows` its file that this must be able to. Without a
        host, a disk is a real one, whatever its `image`."""
        servers = {
            name: server.telling(image_bytes=0) if server.disk and not has_host else server
            for name, server in self.servers.items()
        }
        for server in self.servers.values():
            passes = server.description.grows and not server.read_only
            while passes and server.on and not server.on[0].path:
                name = server.on[0].server
                server = servers[name]
                servers[name] = server.telling(grows=has_host or not server.disk)
                passes = server.is_layer and not server.description.grows
        return replace(self, servers=servers)

    @property
    def key_files(self) -> dict[str, Path | None]:
        """For each server that takes a passphrase."""
        return {name: each.value_of(Kind.SECRET) for name, each in self.having(Kind.SECRET).items()}

    @property
    def formats(self) -> dict[str, Server]:
        return {name: each for name, each in self.servers.items() if each.description.is_format}

    @property
    def is_cacheable(self) -> bool:
        """Whether what the top answers changes only through the top."""
        for server in self.servers.values():
            trees = [name for each in server.mounts.values() for name in self._trees(each.on)]
            has_two_paths = len(trees) != len(set(trees))
            if has_two_paths or server.value_of(Kind.MEDIA) or not server.description.cacheable:
                return False
        return True

    def beneath(self, top: str) -> set[str]:
        """`top`, and the servers that it is on, directly or not."""
        reached = {top}
        for name, server in reversed(self.servers.items()):
            if name in reached:
                reached |= {place.server for place in server.below}
        return reached

    def _trees(self, place: Place) -> list[str]:
        below = self.beneath(place.server)
        return [name for name in below if self.servers[name].description.exports is not Shape.FILE]

    @property
    def names(self) -> list[str]:
        """All under which a server may run."""
        return [x for name, each in self.servers.items() for x in (name, *each.alternatives)]

    @property
    def programs(self) -> list[Path]:
        """All that it names."""
        servers = [x for each in self.servers.values() for x in (each, *each.alternatives.values())]
        servers += self.recipes.values()
        return [each.program for each in servers] + [app.program for app in self.apps.values()]

    def ignores_case(self, name: str) -> bool:
        """False also where no description says."""
        waiting, seen = [name], set()
        while waiting:
            if (name := waiting.pop()) in seen or not (server := self.servers.get(name)):
                continue
            if server.description.ignores_case:
                return True
            seen.add(name)
            if server.mounts or (server.is_layer and server.description.on is not Shape.FILE):
                waiting += [place.server for place in server.below]
        return False

    def mounted_at(self, place: Place) -> Mount | None:
        """Where a place in a server with mounts leads."""
        mounts, folded = self.servers[place.server].mounts, self.ignores_case(place.server)
        names = names_of(place.path, folded)
        above = {
            len(own): mount
            for point, mount in mounts.items()
            if (own := names_of(point, folded)) == names[: len(own)]
        }
        if not above:
            return None
        mount = above[max(above)]
        rest = "".join(f"/{name}" for name in names_of(place.path)[max(above) :])
        return replace(mount, on=Place(mount.on.server, mount.on.path + rest))

    def mounts_from(self, place: Place) -> Iterator[tuple[str, Mount]]:
        """The same for `place` and for each mount point beneath it, after its path from there."""
        if here := self.mounted_at(place):
            yield "", here
        folded = self.ignores_case(place.server)
        names = names_of(place.path, folded)
        for point, mount in self.servers[place.server].mounts.items():
            own = names_of(point, folded)
            if len(own) > len(names) and own[: len(names)] == names:
                yield "/" + "/".join(names_of(point)[len(names) :]), mount
