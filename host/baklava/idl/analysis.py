"""Reads IDL files and what they include into the model, refusing what has no safe encoding."""

import operator
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from lark import Token

from .directives import check_directives
from .interfaces import read_interface
from .model import (
    BUILT_IN,
    TOP_MODULE,
    Alias,
    Constant,
    Declaration,
    Failure,
    IdlError,
    Interface,
    Member,
    Module,
    Scalar,
    Struct,
    Unit,
)
from .scope import Scope
from .syntax import Node, parse


def analyse(paths: Iterable[Path], search: Iterable[Path] = ()) -> list[Unit]:
    """Names, interface numbers and exception numbers are checked across all of `paths`."""
    program = _Program(list(search))
    return [program.load(path) for path in paths]


class _Program:
    def __init__(self, search: list[Path]) -> None:
        self._search = search
        self._units: dict[Path, Unit] = {}
        self._loading: set[Path] = set()
        self._places: dict[str, str] = {}
        self._guards: dict[str, Path] = {}
        self._interfaces: dict[int, str] = {}
        self._failure_scope: Scope | None = None
        self._failure_count = 0

    def load(self, path: Path) -> Unit:
        key = path.resolve()
        if key not in self._units:
            self._loading.add(key)
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            tree = parse(path, text)
            unit = Unit(path, check_directives(path, text))
            for node in tree.children:
                if node.data == "include":
                    self._include(unit, node.children[0])
                elif node.data == "module":
                    self._module(unit, node)
                else:
                    self._define(Scope(unit, TOP_MODULE), node)
            if unit.guard and (owner := self._guards.setdefault(unit.guard, path)) != path:
                raise IdlError(path, 1, f"{unit.guard} already guards {owner}")
            self._loading.remove(key)
            self._units[key] = unit
        return self._units[key]

    def _include(self, unit: Unit, name: Token) -> None:
        candidates = (folder / name.strip('"') for folder in [unit.path.parent, *self._search])
        path = next(filter(Path.is_file, candidates), None)
        if path is None:
            raise IdlError(unit.path, name.line or 1, f"can't find {name}")
        if path.resolve() in self._loading:
            raise IdlError(unit.path, name.line or 1, f"{name} ends up including itself")
        included = self.load(path)
        if included.guard is None:
            cause = f"{name} has no include guard, so IDL4 could read it twice"
            raise IdlError(unit.path, name.line or 1, cause)
        unit.includes.append(included)
        unit.visible.update(included.visible)

    def _module(self, unit: Unit, node: Node) -> None:
        name, *definitions = node.children
        scope = Scope(unit, str(name))
        if name == TOP_MODULE:
            raise scope.error(name, f"'{name}' is the namespace of what is outside any module")
        self._claim(scope, name, scope.new_name(name, BUILT_IN))  # IDL4 can't reopen a module
        for definition in definitions:
            self._define(scope, definition)

    def _define(self, scope: Scope, node: Node) -> None:
        declaration = self._declaration(scope, node)
        name = next(node.scan_values(partial(operator.eq, declaration.name)))
        qualified = f"{scope.module}::{scope.new_name(name, BUILT_IN)}"
        self._claim(scope, name, qualified.removeprefix(f"{TOP_MODULE}::"))
        scope.unit.visible[qualified] = declaration
        modules = scope.unit.modules
        if not modules or modules[-1].name != scope.module:
            modules.append(Module(scope.module))
        modules[-1].declarations.append(declaration)

    def _claim(self, scope: Scope, name: Token, qualified: str) -> None:
        """IDL4 ignores letter case, and its C headers join a module and a name with '_'."""
        key = qualified.replace("::", "_").lower()
        if key in self._places:
            raise scope.error(name, f"'{name}' is already declared at {self._places[key]}")
        self._places[key] = f"{scope.unit.path}:{name.line}"

    def _declaration(self, scope: Scope, node: Node) -> Declaration:
        match node.data:
            case "constant":
                return _constant(scope, node)
            case "typedef":
                aliased, declarator = node.children
                return Alias(str(declarator.children[0]), scope.declared_type(aliased, declarator))
            case "struct":
                return _struct(scope, node)
            case "exception":
                return self._failure(scope, node)
        return self._interface(scope, node)

    def _failure(self, scope: Scope, node: Node) -> Failure:
        name, *members = node.children
        if members:
            raise scope.error(name, f"exception '{name}' has members, which never travel")
        first = self._failure_scope = self._failure_scope or scope
        if first.unit is not scope.unit or first.module != scope.module:
            cause = f"exceptions are numbered in one list; append '{name}' to {first.unit.path}"
            raise scope.error(name, cause)
        self._failure_count += 1
        return Failure(str(name), self._failure_count)

    def _interface(self, scope: Scope, node: Node) -> Interface:
        interface = read_interface(scope, node)
        if interface.uuid in self._interfaces:
            owner = self._interfaces[interface.uuid]
            raise scope.error(node, f"uuid {interface.uuid} already belongs to {owner}")
        self._interfaces[interface.uuid] = f"'{interface.name}' in {scope.unit.path}"
        return interface


def _constant(scope: Scope, node: Node) -> Constant:
    type_node, name, expression = node.children
    constant_type = scope.type(type_node)
    if not isinstance(constant_type, Scalar) or constant_type.values is None:
        raise scope.error(name, f"constant '{name}' must have an integer type")
    value = scope.evaluate(expression)
    if value not in constant_type.values:
        raise scope.error(name, f"{value} does not fit the type of '{name}'")
    return Constant(str(name), constant_type, value)


def _struct(scope: Scope, node: Node) -> Struct:
    name, *member_nodes = node.children
    members: dict[str, Member] = {}
    offset = 0
    for member_node in member_nodes:
        type_node, *declarators = member_node.children
        for declarator in declarators:
            member = Member(
                scope.new_name(declarator.children[0], members),
                scope.storable(type_node, scope.declared_type(type_node, declarator)),
            )
            if gap := -offset % member.type.alignment:
                raise scope.error(declarator, _padding(gap, f"before '{member.name}'"))
            offset += member.type.size
            members[member.name] = member
    if not members:
        raise scope.error(name, f"struct '{name}' has no members")
    struct = Struct(str(name), f"::{scope.module}::{name}", tuple(members.values()))
    if gap := -offset % struct.alignment:
        raise scope.error(name, _padding(gap, f"at the end of '{name}'"))
    return struct


def _padding(gap: int, place: str) -> str:
    return f"{gap} bytes of padding {place} would leak memory; reorder the members or fill the gap"
