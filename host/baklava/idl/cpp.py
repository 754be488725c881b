"""Renders a unit as a C++ header. The code that the header calls is in libl4/include/idl."""

import re
from functools import cache
from itertools import zip_longest

from jinja2 import Environment, PackageLoader, StrictUndefined

from . import model
from .channel import member_type, most_bytes, sent, struct_of, visits
from .model import (
    Array,
    Constant,
    Fpage,
    Interface,
    Operation,
    Sequence,
    String,
    Struct,
    Type,
    Unit,
)
from .relay import arguments, call_type, envelope, owning_type
from .wire import lay_out


def render(unit: Unit) -> str:
    declarations = [item for module in unit.modules for item in module.declarations]
    interfaces = [item for item in declarations if isinstance(item, Interface)]
    relays = any(interface.is_relayed for interface in interfaces)
    template = _environment().get_template("header.h.j2")
    channels = sum(interface.is_channel for interface in interfaces)
    return template.render(
        unit=unit, has_interfaces=len(interfaces) > channels, relays=relays, channels=channels
    )


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def value_type(kind: Type) -> str:
    match kind:
        case String():
            return "std::string_view"
        case Sequence(element):
            return f"std::span<const {element.cpp}>"
        case Fpage():
            return "l4::MapItem"
        case Array():
            return declare(kind, "")
    return kind.cpp


def parameter_type(kind: Type) -> str:
    return f"const {kind.cpp}&" if isinstance(kind, Struct) else value_type(kind)


def element_type(kind: String | Sequence) -> str:
    return kind.element.cpp if isinstance(kind, Sequence) else "char"


def declare(kind: Type, name: str) -> str:
    if isinstance(kind, Array):
        return declare(kind.element, f"{name}[{kind.count}]")
    return f"{value_type(kind)} {name}"


def literal(constant: Constant) -> str:
    if constant.value == -(1 << 63):
        return "INT64_MIN"
    return f"{constant.value}{'U' if constant.value >= 1 << 63 else ''}"


def reply_type(operation: Operation) -> str:
    match operation.outputs:
        case []:
            return "void"
        case [only]:
            return value_type(only.type)
    return call_type(operation) + "Reply"


def client_parameters(operation: Operation) -> str:
    reply = lay_out(operation.outputs)
    return ", ".join(
        [f"{parameter_type(item.type)} {item.name}" for item in operation.inputs]
        + [f"std::span<{element_type(item.type)}> {item.name}" for item in reply.buffers]
        + [f"l4::Fpage {item.name}" for item in reply.mappings]
    )


def request_buffer_bytes(interface: Interface) -> list[int]:
    """The size that each receive buffer needs, for any request."""
    sizes = [
        [buffer.type.max_bytes for buffer in lay_out(operation.inputs).buffers]
        for operation in interface.operations
    ]
    return [max(slot) for slot in zip_longest(*sizes, fillvalue=0)]


def text_bytes(parameters: list[model.Parameter]) -> int:
    """The room in which these parameters' strings are given their NULs."""
    return sum(item.type.max_bytes for item in parameters if isinstance(item.type, String))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = [
        arguments,
        call_type,
        client_parameters,
        declare,
        element_type,
        envelope,
        lay_out,
        literal,
        member_type,
        most_bytes,
        owning_type,
        parameter_type,
        reply_type,
        request_buffer_bytes,
        sent,
        snake_case,
        struct_of,
        text_bytes,
        value_type,
        visits,
    ]
    environment.filters.update({helper.__name__: helper for helper in helpers})
    for name in ("Alias", "Constant", "Failure", "Interface", "Sequence", "String", "Struct"):
        kind = getattr(model, name)
        environment.tests[name] = lambda value, kind=kind: isinstance(value, kind)
    return environment
