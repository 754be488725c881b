"""Checks an interface and numbers its operations."""

from dataclasses import replace

from .channel import check_channel
from .model import (
    BUILT_IN,
    INTERFACE_BITS,
    OPERATION_BITS,
    Array,
    Failure,
    Interface,
    Operation,
    Parameter,
    Sequence,
    String,
    Struct,
)
from .relay import check_relayed, read_conduct
from .scope import Scope, spelling
from .syntax import Node
from .wire import MAX_BUFFERS, MAX_STRUCT_BYTES, MAX_WORDS, lay_out

_CLIENT_MEMBERS = ("thread", "timeouts")


def read_interface(scope: Scope, node: Node) -> Interface:
    channel, attributes, name, bases, *operation_nodes = node.children
    uuid = _uuid(scope, attributes, range(1, 1 << INTERFACE_BITS))
    if uuid is None:
        raise scope.error(name, f"interface '{name}' needs a [uuid(N)], which its labels carry")

    operations: list[Operation] = []
    for reference in bases.children:
        base = scope.find(reference)
        if not isinstance(base, Interface):
            raise scope.error(reference, f"'{base.name}' is not an interface")
        for operation in base.operations:
            if operation not in operations:
                _add(scope, reference, operations, operation)
    for position, child in enumerate(operation_nodes):
        _add(scope, child, operations, _read_operation(scope, child, uuid, position))
        scope = replace(scope, operations=(*scope.operations, operations[-1].name))
    interface = Interface(str(name), uuid, tuple(operations), bool(channel))
    if interface.is_channel:
        check_channel(scope, name, interface)
    if interface.is_relayed:
        check_relayed(scope, name, interface)
    return interface


def _add(scope: Scope, where: Node, operations: list[Operation], new: Operation) -> None:
    for old in operations:
        if old.name.lower() == new.name.lower():
            raise scope.error(where, f"'{new.name}' is already declared")
        if old.label == new.label:
            raise scope.error(where, f"'{new.name}' has the same number as '{old.name}'")
    operations.append(new)


def _uuid(scope: Scope, attributes: Node, allowed: range) -> int | None:
    uuid = None
    for attribute in attributes.children:
        name, argument = attribute.children
        if name != "uuid" or argument is None:
            raise scope.error(name, f"'{name}' is not supported here; only uuid(N) is")
        uuid = scope.evaluate(argument)
        if uuid not in allowed:
            raise scope.error(name, f"uuid {uuid} is outside {allowed[0]} to {allowed[-1]}")
    return uuid


def _read_operation(scope: Scope, node: Node, interface_uuid: int, position: int) -> Operation:
    conduct, attributes, oneway, returned, name, parameters, raises = node.children
    if scope.new_name(name, BUILT_IN) in _CLIENT_MEMBERS:
        raise scope.error(name, f"'{name}' is the name of a member of every client")
    number = _uuid(scope, attributes, range(1 << OPERATION_BITS))
    if number is None:
        number = position
    if number >> OPERATION_BITS:
        raise scope.error(name, f"an interface has at most {1 << OPERATION_BITS} operations")
    for reference in raises.children:
        if not isinstance(scope.find(reference), Failure):
            raise scope.error(reference, f"'{spelling(reference)}' is not an exception")

    inputs, outputs = _read_parameters(scope, parameters, returned)
    if oneway and (outputs or raises.children):
        raise scope.error(name, f"'{name}' is oneway, so it has no reply to carry results")
    for message, contents in (("request", inputs), ("reply", outputs)):
        layout = lay_out(contents)
        if layout.words > MAX_WORDS:
            cause = f"takes {layout.words} words; a message holds {MAX_WORDS}"
            raise scope.error(name, f"the {message} of '{name}' {cause}")
        if len(layout.buffers) > MAX_BUFFERS:
            cause = f"has more than {MAX_BUFFERS} strings and sequences"
            raise scope.error(name, f"the {message} of '{name}' {cause}")
        if len(layout.mappings) > 1:
            cause = "has several fpages, but a thread has one receive window"
            raise scope.error(name, f"the {message} of '{name}' {cause}")
    label = interface_uuid << OPERATION_BITS | number
    return Operation(str(name), label, bool(oneway), inputs, outputs, read_conduct(scope, conduct))


def _read_parameters(
    scope: Scope, parameters: Node, returned: Node
) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...]]:
    by_direction: dict[str, list[Parameter]] = {"in": [], "out": []}
    has_result = returned.children != ["void"]
    names = ["result"] if has_result else []
    for node in parameters.children:
        attributes, direction_node, type_node, name = node.children
        direction = direction_node.children[0]
        if direction == "inout":
            raise scope.error(direction, "'inout' is not supported; use an in and an out parameter")
        for attribute in attributes.children:
            if attribute.children != ["prealloc", None]:
                cause = f"'{attribute.children[0]}' is not supported here; only prealloc is"
                raise scope.error(attribute, cause)
            if direction == "in":
                raise scope.error(attribute, "prealloc is only for an out parameter")
        names.append(scope.new_name(name, names))
        by_direction[direction].append(_parameter(scope, names[-1], type_node))
    if has_result:
        result = _parameter(scope, "result", returned)
        if isinstance(result.type, String | Sequence):
            raise scope.error(returned, "a string or sequence comes back as an out parameter")
        by_direction["out"].append(result)
    return tuple(by_direction["in"]), tuple(by_direction["out"])


def _parameter(scope: Scope, name: str, type_node: Node) -> Parameter:
    parameter_type = scope.type(type_node)
    if type_node.data == "sequence":
        raise scope.error(type_node, f"'{name}' is a sequence; give it a name with typedef")
    if isinstance(parameter_type, Array):
        raise scope.error(type_node, f"'{name}' is an array; wrap it in a struct")
    if isinstance(parameter_type, Struct) and parameter_type.size > MAX_STRUCT_BYTES:
        cause = f"'{name}' is over {MAX_STRUCT_BYTES} bytes, so IDL4 would not keep it in registers"
        raise scope.error(type_node, f"{cause}; use a sequence")
    return Parameter(name, parameter_type)
