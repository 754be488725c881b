"""What the IDL files tell a trace: names, and which words of replies count bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from baklava import locations
from baklava.idl.analysis import analyse
from baklava.idl.model import WORD_BYTES, Failure, Interface, Operation, Struct
from baklava.idl.wire import Layout, lay_out

# The outputs that say how many of a file's bytes a call moved, by interface.
BYTE_COUNTS = {"Transfer": ("count", "written.length")}

SizeRule = tuple[int, int, int]  # a request's tag, its reply's tag, and a word of that reply


@dataclass
class Protocols:
    operations: dict[int, str] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    size_rules: list[SizeRule] = field(default_factory=list)


def _tag(label: int, layout: Layout) -> int:
    return label << 16 | layout.typed << 6 | layout.untyped


def _offsets(layout: Layout) -> Iterator[tuple[str, int]]:
    for output in layout.fields:
        offset = output.offset
        yield output.name, offset
        for member in output.type.members if isinstance(output.type, Struct) else ():
            yield f"{output.name}.{member.name}", offset
            offset += member.type.size


def _size_rules(interface: Interface, operation: Operation) -> Iterator[SizeRule]:
    request, reply = lay_out(operation.inputs), lay_out(operation.outputs)
    for name, offset in _offsets(reply):
        if name in BYTE_COUNTS.get(interface.name, ()):
            yield _tag(operation.label, request), _tag(0, reply), 1 + offset // WORD_BYTES


def load() -> Protocols:
    found = Protocols()
    for unit in analyse(locations.idl_files(), [locations.ROOT / "idl"]):
        for declaration in (item for module in unit.modules for item in module.declarations):
            if isinstance(declaration, Failure):
                found.errors[2 + (declaration.number << 8)] = declaration.name
            elif isinstance(declaration, Interface):
                for operation in declaration.operations:
                    if operation.label not in found.operations:  # Else it is inherited.
                        found.operations[operation.label] = f"{declaration.name}.{operation.name}"
                        found.size_rules += _size_rules(declaration, operation)
    return found
