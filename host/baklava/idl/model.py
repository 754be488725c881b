"""What an IDL file declares, with names resolved and constants evaluated."""

from dataclasses import dataclass, field
from pathlib import Path

WORD_BYTES = 8
OPERATION_BITS = 6
INTERFACE_BITS = 10
TOP_MODULE = "protocol"  # the namespace of what is declared outside any module


class IdlError(Exception):
    """A mistake in an IDL file."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: error: {cause}")


@dataclass(frozen=True)
class Scalar:
    cpp: str
    size: int
    values: range | None = None  # of an integer type
    storable: bool = True  # any bytes are a value of it, and it needs no L4 header

    @property
    def alignment(self) -> int:
        return self.size


@dataclass(frozen=True)
class Array:
    element: "Plain"
    count: int

    @property
    def size(self) -> int:
        return self.element.size * self.count

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(frozen=True)
class Member:
    name: str
    type: "Plain"


@dataclass(frozen=True)
class Struct:
    """Has no padding, so its bytes can be sent without leaking anything."""

    name: str
    cpp: str
    members: tuple[Member, ...]

    @property
    def size(self) -> int:
        return sum(member.type.size for member in self.members)

    @property
    def alignment(self) -> int:
        return max(member.type.alignment for member in self.members)


@dataclass(frozen=True)
class String:
    bound: int  # without the NUL

    @property
    def max_bytes(self) -> int:
        return self.bound + 1


@dataclass(frozen=True)
class Sequence:
    element: Scalar | Struct
    bound: int

    @property
    def max_bytes(self) -> int:
        return self.bound * self.element.size


@dataclass(frozen=True)
class Fpage:
    pass


Plain = Scalar | Array | Struct
Type = Plain | String | Sequence | Fpage


@dataclass(frozen=True)
class Constant:
    name: str
    type: Scalar
    value: int


@dataclass(frozen=True)
class Alias:
    name: str
    type: Type


@dataclass(frozen=True)
class Failure:
    """An IDL exception."""

    name: str
    number: int


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Scalar | Struct | String | Sequence | Fpage


@dataclass(frozen=True)
class Conduct:
    """What lets a layer deal with an operation that it doesn't know."""

    effect: Constant
    otherwise: Failure  # from a server that doesn't offer it


@dataclass(frozen=True)
class Operation:
    name: str
    label: int
    oneway: bool
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]  # a return value is the last, named "result"
    conduct: Conduct | None = None


@dataclass(frozen=True)
class Interface:
    name: str
    uuid: int
    operations: tuple[Operation, ...]  # inherited ones first
    is_channel: bool = False

    @property
    def is_relayed(self) -> bool:
        return not self.is_channel and any(operation.conduct for operation in self.operations)


Declaration = Constant | Alias | Struct | Failure | Interface


@dataclass
class Module:
    name: str
    declarations: list[Declaration] = field(default_factory=list)


@dataclass
class Unit:
    """One IDL file."""

    path: Path
    guard: str | None
    includes: list["Unit"] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    visible: dict[str, Declaration] = field(default_factory=dict)  # by "module::name"


def _integer(bits: int, *, signed: bool) -> Scalar:
    if signed:
        return Scalar(f"std::int{bits}_t", bits // 8, range(-(1 << bits - 1), 1 << bits - 1))
    return Scalar(f"std::uint{bits}_t", bits // 8, range(1 << bits))


_INTEGER_BITS = {"short": 16, "int": 32, "long": 64, "long long": 64}

BUILT_IN: dict[str, Type] = {
    **{name: _integer(bits, signed=True) for name, bits in _INTEGER_BITS.items()},
    **{f"unsigned {name}": _integer(bits, signed=False) for name, bits in _INTEGER_BITS.items()},
    "word": _integer(64, signed=False),
    "signed_word": _integer(64, signed=True),
    "char": Scalar("char", 1),
    "octet": Scalar("std::byte", 1),
    "boolean": Scalar("bool", 1, storable=False),
    "threadid": Scalar("l4::ThreadId", 8, storable=False),
    "fpage": Fpage(),
}
