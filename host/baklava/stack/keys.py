"""Reads a table by a list of its keys: a server's or an app's, a description, a guest's report.

The kinds of value are all that the host knows of what a server does with them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from baklava.sizes import format_size, parse_size
from baklava.stack import values
from baklava.stack.code_pages import check_code_page
from baklava.stack.problems import Problems, one_of, suggest
from baklava.stack.time_zones import check_time_zone

# max_below of idl/server.idl.
MAX_BELOW = 64


class Kind(StrEnum):
    """docs/extending/descriptions.md says what each means."""

    FLAG = auto()
    NUMBER = auto()
    SIZE = auto()
    TEXT = auto()
    TABLE = auto()
    PATH = auto()
    PATH_PATTERN = auto()
    APP_PATTERN = auto()
    PLACE = auto()
    MOUNTS = auto()
    MEDIA = auto()
    TIME_ZONE = auto()
    UTC_OFFSET = auto()
    CODE_PAGE = auto()
    PARTITION_NUMBER = auto()
    BRANCH = auto()
    LOADED_FILE = auto()
    ATTACHED_FILE = auto()
    SECRET = auto()
    ANY = auto()


HOST_FILES = Kind.LOADED_FILE, Kind.ATTACHED_FILE, Kind.SECRET


@dataclass(frozen=True)
class Key:
    kind: Kind
    default: Any = None
    required: bool = False
    array: bool = False
    min: int | None = None
    max: int | None = None
    one_of: Sequence[object] = ()
    keys: Mapping[str, "Key"] = field(default_factory=dict)  # A table's.
    excludes: str | None = None
    memory: bool = False
    argument: str | None = None
    shown: str | None = None
    shown_unset: str | None = None


@dataclass(frozen=True)
class Mount:
    on: values.Place
    read_only: bool


_MOUNT = Key(
    Kind.TABLE, keys={"on": Key(Kind.PLACE, required=True), "read_only": Key(Kind.FLAG, False)}
)

_TYPES: dict[Kind, tuple[type, str]] = {
    Kind.FLAG: (bool, "true or false"),
    Kind.TABLE: (dict, "a table"),
    **dict.fromkeys((Kind.NUMBER, Kind.CODE_PAGE, Kind.PARTITION_NUMBER), (int, "a whole number")),
    **dict.fromkeys(
        (Kind.TEXT, Kind.PATH, Kind.PATH_PATTERN, Kind.APP_PATTERN, Kind.TIME_ZONE),
        (str, "a string"),
    ),
    **dict.fromkeys((Kind.BRANCH, Kind.MEDIA), (str, "a string")),
}

_PARSERS: dict[Kind, Callable[[Any], object]] = {
    Kind.SIZE: parse_size,
    Kind.PATH: values.guest_path,
    Kind.MEDIA: lambda path: "/" + "/".join(values.names_of(values.guest_path(path))),
    Kind.PATH_PATTERN: values.path_pattern,
    Kind.PLACE: values.parse_place,
    Kind.TIME_ZONE: check_time_zone,
    Kind.UTC_OFFSET: values.parse_utc_offset,
    Kind.CODE_PAGE: check_code_page,
    Kind.BRANCH: values.branch_name,
}


def _check_limits(key: Key, number: int) -> None:
    is_size = key.kind is Kind.SIZE
    if key.min is not None and number < key.min:
        least = f"at least {format_size(key.min)}" if is_size else f"{key.min} or more"
        raise ValueError(f"must be {least}, not {number}")
    if key.max is not None and number > key.max:
        most = f"at most {format_size(key.max)}" if is_size else f"{key.max} or less"
        raise ValueError(f"must be {most}, not {number}")


def parse_value(key: Key, value: Any) -> Any:
    """A single one, without a look inside a table. The ValueError says what is wrong."""
    if key.one_of and value not in key.one_of:
        raise ValueError(f"must be {one_of(map(repr, key.one_of))}, not {value!r}")
    if key.kind in _TYPES and type(value) is not _TYPES[key.kind][0]:
        raise ValueError(f"must be {_TYPES[key.kind][1]}, not {value!r}")
    if key.kind in _PARSERS:
        value = _PARSERS[key.kind](value)
    if type(value) is int:
        _check_limits(key, value)
    return value


def values_in(
    keys: Mapping[str, Key], table: Mapping[str, Any], kind: Kind, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Those of one kind in a table that was read, at any depth, each after its key's path."""
    for name, key in keys.items():
        if name in table:
            for index, value in enumerate(table[name] if key.array else [table[name]]):
                where = f"{prefix}{name}[{index}]" if key.array else prefix + name
                if key.kind is kind:
                    yield where, value
                yield from values_in(key.keys, value, kind, where + ".")


class Reader:
    """Adds each mistake to `problems`. What it gives is of use only if there was none."""

    def __init__(self, problems: Problems, label: str = "", folder: Path = Path()) -> None:
        self._problems = problems
        self._label = label
        self._folder = folder
        self.has_failed = False

    def complain(self, where: str, message: str) -> None:
        self.has_failed = True
        self._problems.add(self._label, where, message)

    def table(
        self, keys: Mapping[str, Key], table: Mapping[str, Any], prefix: str = ""
    ) -> dict[str, Any]:
        """With the defaults filled in. A key that has none is left out."""
        result = {}
        for name, key in keys.items():
            if name in table:
                result[name] = self.value(key, table[name], prefix + name)
            elif key.required:
                self.complain(prefix + name, "is missing")
            elif key.default is not None:
                result[name] = key.default
        for name in table:
            if name not in keys:
                self.complain(prefix + name, "unknown key" + suggest(name, keys))
        return result

    def value(self, key: Key, value: object, where: str) -> Any:
        if not key.array:
            return self._single(key, value, where)
        if not isinstance(value, list):
            self.complain(where, f"must be an array, not {value!r}")
            return []
        return [self._single(key, each, f"{where}[{index}]") for index, each in enumerate(value)]

    def _single(self, key: Key, value: object, where: str) -> Any:
        try:
            if key.kind in HOST_FILES:
                return self._folder / values.filled_text(value)
            if key.kind is Kind.MOUNTS:
                return self._mounts(value, where)
            parsed = parse_value(key, value)
        except ValueError as error:
            self.complain(where, str(error))
            return None
        return self.table(key.keys, parsed, where + ".") if key.kind is Kind.TABLE else parsed

    def _mounts(self, value: object, where: str) -> dict[str, Mount]:
        if not isinstance(value, dict) or not value:
            raise ValueError('must be a table such as { "/" = "card", "/boot" = "efi:/EFI" }')
        if len(value) > MAX_BELOW:
            raise ValueError(f"has {len(value)} mount points; the limit is {MAX_BELOW}")
        mounts = {}
        for point, each in value.items():
            if any(len(name) > values.MAX_NAME_BYTES for name in point.split("/")):
                limit = values.MAX_NAME_BYTES
                raise ValueError(f"'{point}' has a name of over {limit} characters")
            written = each if isinstance(each, dict) else {"on": each}
            mount = self._single(_MOUNT, written, f"{where}.{values.guest_path(point)}")
            mounts[point] = Mount(mount.get("on"), mount["read_only"])
        return mounts
