"""Relayed operations: those that declare their effect, so that layers can forward them unread.

Each becomes a struct of its arguments and results. The parameters in ENVELOPE travel beside that
struct, since a layer replaces them on the way down.
"""

from lark import Token

from .model import (
    Conduct,
    Constant,
    Failure,
    Fpage,
    Interface,
    Operation,
    Parameter,
    Sequence,
    String,
    Struct,
)
from .scope import Scope, spelling
from .syntax import Node

PATHS = ("path", "new_path")
ENVELOPE = ("capability", "new_capability", "token", *PATHS)


def read_conduct(scope: Scope, node: Node | None) -> Conduct | None:
    if node is None:
        return None
    effect, otherwise = map(scope.find, node.children)
    if not isinstance(effect, Constant):
        raise scope.error(node, f"'{spelling(node.children[0])}' is not a constant")
    if not isinstance(otherwise, Failure):
        raise scope.error(node, f"'{spelling(node.children[1])}' is not an exception")
    return Conduct(effect, otherwise)


def check_relayed(scope: Scope, where: Token, interface: Interface) -> None:
    for operation in interface.operations:
        if cause := _obstacle(operation):
            raise scope.error(where, f"'{operation.name}' can't be relayed: {cause}")


def _obstacle(operation: Operation) -> str | None:
    inputs = {each.name for each in operation.inputs}
    kinds = [each.type for each in (*operation.inputs, *operation.outputs)]
    structs = {each.type.name for each in operation.outputs if isinstance(each.type, Struct)}
    obstacles = {
        "it lacks /*[effect(...), otherwise(...)]*/": operation.conduct is None,
        "it is oneway": operation.oneway,
        "it takes no 'capability'": "capability" not in inputs,
        "'path', 'new_path' and 'new_capability' come together, unless 'path' is alone": (
            ("new_path" in inputs) != ("new_capability" in inputs)
            or ("new_path" in inputs and "path" not in inputs)
        ),
        "pages can't be lent through a layer": any(isinstance(kind, Fpage) for kind in kinds),
        "its results would be missing when it is repeated under its 'token'": (
            "token" in inputs and bool(operation.outputs)
        ),
        "it would give attributes or a capability behind the layers' backs": bool(
            structs & {"Attributes", "FileId", "Route"}
        ),
    }
    return next((cause for cause, applies in obstacles.items() if applies), None)


def call_type(operation: Operation) -> str:
    return "".join(word[:1].upper() + word[1:] for word in operation.name.split("_"))


def arguments(operation: Operation) -> list[Parameter]:
    return [each for each in operation.inputs if each.name not in ENVELOPE]


def envelope(operation: Operation) -> list[str]:
    return [name for name in ENVELOPE if any(each.name == name for each in operation.inputs)]


def owning_type(parameter: Parameter) -> str:
    """A result outlives the message that brought it."""
    match parameter.type:
        case String():
            return "std::string"
        case Sequence(element):
            return f"std::vector<{element.cpp}>"
        case Fpage():
            raise ValueError("pages are never relayed")
    return parameter.type.cpp
