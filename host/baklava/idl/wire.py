"""IDL4's wire format: where each parameter lies in a message.

Scalars and structs form one C struct from MR1 on. String items follow, then the map item.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from .model import WORD_BYTES, Fpage, Parameter, Scalar, Sequence, String, Struct

MAX_WORDS = 63
MAX_BUFFERS = 16  # BR1 to BR32, two words each
MAX_STRUCT_BYTES = 399
ITEM_WORDS = 2


@dataclass(frozen=True)
class Field:
    name: str
    type: Scalar | Struct
    offset: int  # in bytes from MR1


@dataclass(frozen=True)
class Buffer:
    name: str
    type: String | Sequence
    register: int
    slot: int  # which of the receiver's buffers it lands in


@dataclass(frozen=True)
class Mapping:
    name: str
    register: int


@dataclass(frozen=True)
class Layout:
    fields: list[Field]
    buffers: list[Buffer]
    mappings: list[Mapping]
    untyped: int

    @property
    def typed(self) -> int:
        return ITEM_WORDS * (len(self.buffers) + len(self.mappings))

    @property
    def words(self) -> int:
        return self.untyped + self.typed

    @property
    def shared_registers(self) -> list[int]:
        """The registers that no single field fills, and that so must start as zero."""
        filled = {
            word
            for field in self.fields
            if field.offset % WORD_BYTES == 0 and field.type.size % WORD_BYTES == 0
            for word in range(field.offset, field.offset + field.type.size, WORD_BYTES)
        }
        return [1 + word for word in range(self.untyped) if word * WORD_BYTES not in filled]

    def is_last(self, item: Buffer | Mapping) -> bool:
        return item.register + ITEM_WORDS > self.words


def _rank(kind: Scalar | Struct) -> tuple[bool, int]:
    """IDL4 puts what is over four bytes first, by alignment, and then the rest, by size."""
    return (True, kind.alignment) if kind.size > 4 else (False, kind.size)


def lay_out(parameters: Iterable[Parameter]) -> Layout:
    named = [(parameter.name, parameter.type) for parameter in parameters]
    plain = [(name, kind) for name, kind in named if isinstance(kind, Scalar | Struct)]

    fields = []
    offset = 0
    for name, plain_type in sorted(plain, key=lambda entry: _rank(entry[1]), reverse=True):
        offset += -offset % plain_type.alignment
        fields.append(Field(name, plain_type, offset))
        offset += plain_type.size
    untyped = -(-offset // WORD_BYTES)

    register = 1 + untyped
    buffers: list[Buffer] = []
    for name, kind in named:
        if isinstance(kind, String | Sequence):
            buffers.append(Buffer(name, kind, register, len(buffers)))
            register += ITEM_WORDS
    fpages = [name for name, kind in named if isinstance(kind, Fpage)]
    mappings = [Mapping(name, register + ITEM_WORDS * index) for index, name in enumerate(fpages)]
    return Layout(fields, buffers, mappings, untyped)
