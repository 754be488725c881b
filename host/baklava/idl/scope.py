"""Names, types and constant expressions, as one module of one file sees them."""

import operator
from collections.abc import Iterable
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

# IDL4 computes with a C int, whatever the type of the constant.
_IDL4_VALUES = range(-(1 << 31), 1 << 31)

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

# Its keywords, and what its C preprocessor defines.
_IDL4_WORDS = """
    FALSE Object TRUE all_caches any attribute base_is boolean context exception fixed gather import
    in include inout interface itrans kernelmsg l1_only length_is library linux local max_size
    max_value module nocache noxfer octet oneway otrans out prealloc raises readonly ref scatter
    sequence size_is string unix uuid wchar writeable wstring
"""
_IDL4_RESERVED = frozenset(_IDL4_WORDS.split())


@dataclass(frozen=True)
class Scope:
    unit: Unit
    module: str
    operations: tuple[str, ...] = ()  # of an interface, as far as it has been read

    def error(self, where: Node | Token, cause: str) -> IdlError:
        line = where.line if isinstance(where, Token) else where.meta.line
        return IdlError(self.unit.path, line or 1, cause)

    def new_name(self, name: Token, taken: Iterable[str] = ()) -> str:
        if name in _RESERVED:
            raise self.error(name, f"'{name}' is reserved in the generated C++")
        if name in _IDL4_RESERVED:
            raise self.error(name, f"'{name}' is reserved by IDL4")
        if name.endswith("_"):
            raise self.error(name, f"'{name}' ends in '_', as only generated names may")
        if name.lower() in map(str.lower, taken):  # IDL4 ignores letter case
            raise self.error(name, f"'{name}' is already declared")
        return str(name)

    def find(self, reference: Node) -> Declaration:
        name = spelling(reference)
        candidates = [f"{self.module}::{name}", f"{TOP_MODULE}::{name}"]
        candidates += [name] * (not name.startswith(f"{TOP_MODULE}::"))
        found = next(filter(None, map(self.unit.visible.get, candidates)), None)
        if found is None:
            state = "not supported" if name in UNSUPPORTED else "not declared"
            raise self.error(reference, f"'{name}' is {state}")
        # IDL4 takes the nearest name of any kind, in any letter case.
        first = reference.children[0]
        prefix = f"{self.module}::"
        nearer = [
            each.removeprefix(prefix) for each in self.unit.visible if each.startswith(prefix)
        ]
        for other in [*self.operations, *(each for each in nearer if each != name)]:
            if other.lower() == first.lower():
                cause = f"IDL4 would take '{first}' for '{other}'; declare that later, or rename it"
                raise self.error(reference, cause)
        return found

    def evaluate(self, node: Node) -> int:
        if node.data != "reference":
            return self._compute(node)
        constant = self.find(node)
        if not isinstance(constant, Constant):
            raise self.error(node, f"'{constant.name}' is not a constant")
        return constant.value

    def _compute(self, node: Node) -> int:
        match node.data, node.children:
            case "number", [str(digits)]:
                value = int(digits, 8 if digits.isdigit() and digits.startswith("0") else 0)
            case "negative", [_, operand]:
                value = -self._compute(operand)
            case "binary", [left, symbol, right]:
                if symbol in "+-" and any(
                    each.start_pos == symbol.end_pos for each in right.scan_values(str.isdigit)
                ):
                    cause = f"put a space after '{symbol}', or IDL4 takes it for the number's sign"
                    raise self.error(symbol, cause)
                operands = self._compute(left), self._compute(right)
                if symbol == "<<" and operands[1] not in range(32):
                    raise self.error(node, f"a shift by {operands[1]} is outside 0 to 31")
                value = int(_OPERATORS[symbol](*operands))
            case _:  # IDL4 would crash, or change the value of that constant.
                raise self.error(node, f"IDL4 can't compute with '{spelling(node)}'; use numbers")
        if value not in _IDL4_VALUES:
            raise self.error(node, f"{value} is beyond the 32 bits, with sign, that IDL4 holds")
        return value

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
