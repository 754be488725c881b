"""What a stack file can say. A new type of server is one class here, listed in SERVER_TYPES."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from baklava import locations
from baklava.kit.note import passing_routes
from baklava.sizes import MIB, Size
from baklava.stack.code_pages import characters_of
from baklava.stack.time_zones import changes_of
from baklava.stack.values import (
    CodePage,
    GuestPath,
    HostPath,
    On,
    Pattern,
    Place,
    Program,
    TimeZone,
    UtcOffset,
    guest_path,
    names_of,
)

# The app that takes -c commands, and whose end ends the run.
SHELL = "shell"

# max_below of idl/server.idl.
MAX_MOUNTS = 64
MAX_NAME_LENGTH = 255


class Shape(Enum):
    FILE = "one file"
    TREE = "a directory tree"


class Bus(StrEnum):
    VIRTIO = "virtio"
    AHCI = "ahci"
    NVME = "nvme"


@dataclass(frozen=True)
class Doorbell:
    """A serial port through which the host and a task wake each other."""

    port: int
    line: int

    @property
    def options(self) -> dict[str, Any]:
        return {"doorbell_port": self.port, "doorbell_line": self.line}


class Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class Server(Table):
    # None where only the server's own program knows.
    consumes: ClassVar[Shape | None] = None
    exports: ClassVar[Shape | None] = None

    type: str
    # These two are the root task's business, and don't reach the server's program.
    patience: Annotated[int, Field(ge=0, le=86400)] | None = None
    restart: bool | None = None

    @property
    def below(self) -> list[Place]:
        return []

    @property
    def connections(self) -> list[Place]:
        """What the root task opens for it."""
        return self.below

    @property
    def executable(self) -> Path:
        return locations.PROGRAMS / self.type

    @property
    def kit_routes(self) -> set[str] | None:
        """Which of "read" and "write" pass a layer made with the kit; None for other servers."""
        return None

    @property
    def options(self) -> dict[str, Any]:
        """The keys that reach the server's program."""
        others = {"type", "on", "program", "image", "patience", "restart"}
        return self.model_dump(exclude=others, exclude_none=True)


class Ramdisk(Server):
    exports = Shape.FILE

    image: HostPath | None = None
    size: Size | None = None

    @property
    def capacity(self) -> int:
        return self.image.stat().st_size if self.image else self.size or 0


class Disk(Server):
    exports = Shape.FILE

    bus: Annotated[Bus, Field(strict=False)] = Bus.VIRTIO
    index: Annotated[int, Field(ge=0)] = 0
    read_only: bool = False
    timeout: Annotated[int, Field(ge=1, le=3600)] = 30
    # What QEMU attaches there. A PC has its own disks.
    image: HostPath | None = None
    sector_size: Literal[512, 4096] = 512

    @property
    def options(self) -> dict[str, Any]:
        keys = self.model_dump(mode="json", include={"bus", "index", "read_only", "timeout"})
        size = self.image.stat().st_size if self.image and self.image.is_file() else 0
        return keys | ({"image_bytes": size} if size % self.sector_size else {})


class HostDisk(Disk):
    """The image of `baklava mount`, which the proxy on the host reads and writes for the guest."""

    doorbell: ClassVar = Doorbell(0x3E8, 5)

    @property
    def executable(self) -> Path:
        return locations.PROGRAMS / "hostdisk"

    @property
    def options(self) -> dict[str, Any]:
        return self.doorbell.options | self.model_dump(include={"sector_size", "read_only"})


class Stacked(Server):
    """A built-in server that is on one other."""

    on: On

    @property
    def below(self) -> list[Place]:
        return [self.on]

    @property
    def leaves_data_path(self) -> bool:
        return False


class Partition(Stacked):
    consumes = Shape.FILE
    exports = Shape.FILE

    number: Annotated[int, Field(ge=1)] | None = None

    @property
    def leaves_data_path(self) -> bool:
        return True


class Cache(Stacked):
    consumes = Shape.FILE
    exports = Shape.FILE

    size: Size = 16 * MIB

    @field_validator("size")
    @classmethod
    def _holds_a_transfer(cls, size: int) -> int:
        if size < MIB:
            raise ValueError("must be at least 1MiB")
        return size


class Crypt(Stacked):
    consumes = Shape.FILE
    exports = Shape.FILE

    key_file: HostPath | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {}


class Layer(Stacked):
    """One that leaves the data path unless told not to."""

    bypass: bool = True

    @property
    def leaves_data_path(self) -> bool:
        return self.bypass


class Fat(Layer):
    consumes = Shape.FILE
    exports = Shape.TREE

    codepage: CodePage = 437
    time_zone: TimeZone | None = None
    utc_offset: UtcOffset | None = None
    read_only: bool = False
    format: bool = False

    @field_validator("utc_offset")
    @classmethod
    def _one_zone(cls, offset: int | None, info: ValidationInfo) -> int | None:
        if info.data.get("time_zone"):
            raise ValueError("give this or `time_zone`, not both")
        return offset

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(include={"bypass", "read_only", "format"}) | {
            "characters": characters_of(self.codepage),
            "zone": changes_of(self.time_zone) if self.utc_offset is None else self.utc_offset,
        }


class Rule(Table):
    app: str = "*"
    path: Pattern
    allow: list[Literal["read", "write"]]
    exclusive: bool = False


class Access(Layer):
    consumes = Shape.TREE
    exports = Shape.TREE

    rules: list[Rule]


class Mount(Table):
    on: On
    read_only: bool = False


class View(Server):
    consumes = Shape.TREE
    exports = Shape.TREE

    mounts: dict[str, Mount]

    @field_validator("mounts", mode="before")
    @classmethod
    def _spelled_out(cls, value: object) -> object:
        if not isinstance(value, dict) or not value:
            raise ValueError('must be a table such as { "/" = "fat", "/boot" = "efi:/EFI" }')
        if len(value) > MAX_MOUNTS:
            raise ValueError(f"has {len(value)} mount points; the limit is {MAX_MOUNTS}")
        written: dict[tuple[str, ...], str] = {}
        for point in value:
            first = written.setdefault(tuple(names_of(guest_path(point))), point)
            if first != point:
                raise ValueError(f"'{first}' and '{point}' are the same mount point")
            if any(len(name) > MAX_NAME_LENGTH for name in point.split("/")):
                raise ValueError(f"'{point}' has a name of over {MAX_NAME_LENGTH} characters")
        return {
            "/" + _plain(point): each if isinstance(each, dict) else {"on": each}
            for point, each in value.items()
        }

    @property
    def below(self) -> list[Place]:
        return [mount.on for mount in self.mounts.values()]

    @property
    def connections(self) -> list[Place]:
        """It opens the subtrees itself, as the rules below may keep one from some of its apps."""
        return [Place(place.server) for place in self.below]

    @property
    def leaves_data_path(self) -> bool:
        return True

    @property
    def options(self) -> dict[str, Any]:
        return {
            "mounts": [
                {"point": _plain(point), "path": _plain(each.on.path), "read_only": each.read_only}
                for point, each in self.mounts.items()
            ]
        }

    def place_of(self, path: str) -> tuple[Place, bool] | None:
        """Where `path` leads, and whether it is read-only there."""
        names = names_of(path)
        above = [point for point in self.mounts if names[: len(names_of(point))] == names_of(point)]
        if not above:
            return None
        nearest = max(above, key=len)
        mount = self.mounts[nearest]
        rest = "".join(f"/{name}" for name in names[len(names_of(nearest)) :])
        return Place(mount.on.server, mount.on.path + rest), mount.read_only

    def mounts_from(self, path: str) -> Iterator[tuple[str, Place, bool]]:
        """The same for `path` and for each mount point beneath it, after its path from there."""
        if here := self.place_of(path):
            yield "", *here
        names = names_of(path)
        for point, mount in self.mounts.items():
            if len(names_of(point)) > len(names) and names_of(point)[: len(names)] == names:
                rest = point.split("/")[1 + len(names) :]
                yield "/" + "/".join(rest), mount.on, mount.read_only


def _plain(path: str) -> str:
    return "/".join(filter(None, path.split("/")))


class Example(Stacked):
    """A layer made with the kit that comes with the product."""

    @property
    def kit_routes(self) -> set[str] | None:
        return passing_routes(self.executable)


class Audit(Example):
    log: GuestPath | None = None


class Scramble(Example):
    key: Annotated[int, Field(ge=0, lt=1 << 63)] = 0


class OwnLayer(Server):
    """A user's program, named by its path in `type`. Its other keys are its own business."""

    model_config = ConfigDict(extra="allow")

    program: HostPath = Field(validation_alias=AliasChoices("type"))
    on: list[On]

    @field_validator("on", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]

    @property
    def below(self) -> list[Place]:
        return self.on

    @property
    def executable(self) -> Path:
        return self.program

    @property
    def kit_routes(self) -> set[str] | None:
        return passing_routes(self.program) if len(self.on) == 1 else None

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


SERVER_TYPES: dict[str, type[Server]] = {
    "ramdisk": Ramdisk,
    "disk": Disk,
    "partition": Partition,
    "cache": Cache,
    "crypt": Crypt,
    "fat": Fat,
    "access": Access,
    "view": View,
    "audit": Audit,
    "scramble": Scramble,
}

S = TypeVar("S", bound=Server)


class App(Table):
    program: Program
    root: On | None = None
    args: list[str] = Field(default_factory=list)
    transfer: Literal["auto", "string", "registers", "fpage", "window", "mapped", "ring"] | None = (
        None
    )
    operator: bool | None = None

    @property
    def below(self) -> list[Place]:
        return [self.root] if self.root else []

    @property
    def label(self) -> str | None:
        """The name that rules know it by, if that is not its own."""
        return None

    @property
    def is_driver(self) -> bool:
        """Whether it has ports, interrupts and a region of memory of its own."""
        return False

    @property
    def is_shell(self) -> bool:
        return self.program == locations.PROGRAMS / "shell"

    @property
    def is_operator(self) -> bool:
        """Whether it may inspect and kill servers, and power off."""
        if self.operator is not None:
            return self.operator
        return self.is_shell or self.program == locations.PROGRAMS / "bench"


@dataclass
class Stack:
    """A stack that passed every check. Each server comes after those that it is on."""

    servers: dict[str, Server]
    apps: dict[str, App]
    warnings: list[str] = field(default_factory=list)

    def of_type(self, kind: type[S]) -> dict[str, S]:
        return {name: each for name, each in self.servers.items() if isinstance(each, kind)}

    @property
    def ramdisks(self) -> dict[str, Ramdisk]:
        return self.of_type(Ramdisk)
