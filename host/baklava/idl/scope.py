"""Names, types and constant expressions, as one module of one file sees them."""

import operator
from collections.abc import Container
from dataclasses import dataclass

from lark import Token

from .model import (
    BUILT_IN,
    TOP_MODULE,
    Alias,
    Array,
    Constant,
    Declaration,
    IdlError,
    Plain,
    Scalar,
    Sequence,
    String,
    Struct,
    Type,
    Unit,
)
from .syntax import UNSUPPORTED, Node

_MAX_BOUND = 1 << 30

_OPERATORS = {
    "|": operator.or_,
    "<<": operator.lshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}

_CPP_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto idl if inline int l4 long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    return short signed sizeof static static_assert static_cast std struct switch template this
    thread_local throw true try typedef typeid typename union unsigned using virtual void volatile
    wchar_t while xor xor_eq
"""
_RESERVED = frozenset(_CPP_WORDS.split())


@dataclass(frozen=True)
class Scope:
    unit: Unit
    module: str

    def error(self, where: Node | Token, cause: str) -> IdlError:
        line = where.line if isinstance(where, Token) else where.meta.line
        return IdlError(self.unit.path, line or 1, cause)

    def new_name(self, name: Token, taken: Container[str] = ()) -> str:
        if name in _RESERVED:
            raise self.error(name, f"'{name}' is reserved in the generated C++")
        if name.endswith("_"):
            raise self.error(name, f"'{name}' ends in '_', as only generated names may")
        if name in taken:
            raise self.error(name, f"'{name}' is already declared")
        return str(name)

    def find(self, reference: Node) -> Declaration:
        name = spelling(reference)
        candidates = (f"{self.module}::{name}", f"{TOP_MODULE}::{name}", name)
        found = next(filter(None, map(self.unit.visible.get, candidates)), None)
        if found is None:
            state = "not supported" if name in UNSUPPORTED else "not declared"
            raise self.error(reference, f"'{name}' is {state}")
        return found

    def evaluate(self, node: Node) -> int:
        match node.data, node.children:
            case "number", [str(digits)]:
                return int(digits, 8 if digits.isdigit() and digits.startswith("0") else 0)
            case "negative", [_, operand]:
                return -self.evaluate(operand)
            case "binary", [left, symbol, right]:
                operands = self.evaluate(left), self.evaluate(right)
                if symbol == "<<" and operands[1] not in range(64):
                    raise self.error(node, f"a shift by {operands[1]} is outside 0 to 63")
                return int(_OPERATORS[symbol](*operands))
        constant = self.find(node)
        if not isinstance(constant, Constant):
            raise self.error(node, f"'{constant.name}' is not a constant")
        return constant.value

    def type(self, node: Node) -> Type:
        if node.data == "string":
            if node.children[0] is None:
                raise self.error(node, "a string needs a bound, as in 'string /*<255>*/'")
            return String(self._size(node, int(node.children[0].strip("/*<>"))))
        if node.data == "packed_string":
            cause = "IDL4 sends string<N> in another format; write the bound as 'string /*<N>*/'"
            raise self.error(node, cause)
        if node.data == "sequence":
            element = self.storable(node, self.type(node.children[0]))
            if isinstance(element, Array):
                raise self.error(node, "a sequence can't hold arrays; wrap the array in a struct")
            if node.children[1] is None:
                raise self.error(node, "a sequence needs a bound, as in 'sequence<octet, 4096>'")
            return Sequence(element, self._size(node, self.evaluate(node.children[1])))
        if spelling(node) in BUILT_IN:
            return BUILT_IN[spelling(node)]
        match self.find(node):
            case Alias(type=aliased):
                return aliased
            case Struct() as struct:
                return struct
        raise self.error(node, f"'{spelling(node)}' is not a type")

    def declared_type(self, node: Node, declarator: Node) -> Type:
        """The type that `declarator` makes of `node` with its array dimensions."""
        result = self.type(node)
        for count in reversed(declarator.children[1:]):
            result = Array(
                self.storable(node, result), self._size(declarator, self.evaluate(count))
            )
        return result

    def storable(self, where: Node, candidate: Type) -> Plain:
        if isinstance(candidate, Array | Struct):
            return candidate
        if isinstance(candidate, Scalar) and candidate.storable:
            return candidate
        raise self.error(
            where, "structs, arrays and sequences hold only integers, char, octet and structs"
        )

    def _size(self, where: Node, bound: int) -> int:
        if not 1 <= bound <= _MAX_BOUND:
            raise self.error(where, f"the size {bound} is outside 1 to {_MAX_BOUND}")
        return bound


def spelling(node: Node) -> str:
    return (" " if node.data == "integer" else "::").join(node.children)
