"""Interfaces marked /*[channel]*/, which are spoken in shared memory and not by IPC.

Each operation becomes a struct of its inputs and outputs, and one that is inherited from a relayed
interface keeps the struct that it has. libfs/channel/parameters.h puts those into messages.
"""

from collections.abc import Iterable

from lark import Token

from .model import BUILT_IN, WORD_BYTES, Fpage, Interface, Operation, Parameter, Sequence, String
from .relay import arguments, call_type, owning_type
from .scope import Scope


def check_channel(scope: Scope, where: Token, interface: Interface) -> None:
    for operation in interface.operations:
        kinds = [each.type for each in (*operation.inputs, *operation.outputs)]
        unfit = Fpage(), BUILT_IN["boolean"], BUILT_IN["threadid"]
        if operation.oneway or any(kind in unfit for kind in kinds):
            cause = "a channel has no oneway, fpage, boolean or threadid"
            raise scope.error(where, f"'{operation.name}' can't be on a channel: {cause}")


def struct_of(operation: Operation) -> str:
    return ("call::" if operation.conduct else "") + call_type(operation)


def sent(operation: Operation) -> list[Parameter]:
    """A channel has its own way to say what a relayed operation is about."""
    return arguments(operation) if operation.conduct else list(operation.inputs)


def member_type(parameter: Parameter) -> str:
    """Only bytes are left in the shared memory, where they can change after a check."""
    kind = parameter.type
    is_bytes = isinstance(kind, Sequence) and kind.element == BUILT_IN["octet"]
    return "std::span<const std::byte>" if is_bytes else owning_type(parameter)


def visits(parameters: Iterable[Parameter]) -> str:
    """An expression that shows each to `visit`, for as long as that gives true."""
    calls = [
        f"visit(body.{each.name}, {each.type.bound})"
        if isinstance(each.type, String | Sequence)
        else f"visit(body.{each.name})"
        for each in parameters
    ]
    return " && ".join(calls) or "true"


def word_bytes(parameter: Parameter) -> int:
    """What it takes of a message's words."""
    kind = parameter.type
    size = WORD_BYTES if isinstance(kind, String | Sequence | Fpage) else kind.size
    return size + -size % WORD_BYTES


def most_bytes(interface: Interface) -> int:
    lists = [each for op in interface.operations for each in (sent(op), op.outputs)]
    return max((sum(map(word_bytes, parameters)) for parameters in lists), default=0)
