"""What a server says of itself in its server.toml. docs/extending/descriptions.md has the format.

A user's program is no more trusted than the stack file says, so nothing in a description alone
opens a host file or grants a right.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from fnmatch import fnmatchcase
from typing import Any

from baklava.errors import BaklavaError
from baklava.stack.keys import HOST_FILES, MAX_BELOW, Key, Kind, Reader
from baklava.stack.options import flatten
from baklava.stack.partition_types import PARTITION_TYPES, PartitionType, read_partition_type
from baklava.stack.problems import Problems, suggest
from baklava.stack.signatures import FORMATS, Signature, read_signature

VERSION = 1
MAX_DEPTH = 8
RIGHTS = "read", "write"


class Shape(StrEnum):
    NOTHING = auto()
    FILE = auto()
    TREE = auto()
    EITHER = auto()
    SAME = auto()  # As what it is on.


@dataclass(frozen=True)
class Description:
    """The defaults are those of a server that says nothing. None stands for "unknown"."""

    on: Shape | None = None
    least_on: int = 1
    most_on: int = 1
    exports: Shape | None = None
    routes: Sequence[str] | None = None
    cacheable: bool = False
    read_only: bool = False
    ignores_case: bool = False
    layer: bool = False
    per_app: bool = False
    hands_over: bool = False
    judges: bool = False
    grows: bool = False
    changes_only_first: bool = False
    listed: bool = True
    most_memory: int = 0
    suffixes: Sequence[str] = ()
    reading_commands: Sequence[str] = ()
    devices: Sequence[str] = ()
    formats: Sequence[Signature] = ()
    partition_types: Sequence[PartitionType] = ()
    keys: Mapping[str, Key] = field(default_factory=dict)
    is_written: bool = False  # Without a server.toml, any key reaches the program.
    # Only the kit says these.
    redirects: bool = False  # A path may be another one below.
    passes_to_first: bool = False  # No route leads to any other server that it is on.

    @property
    def is_format(self) -> bool:
        return (self.on, self.exports) == (Shape.FILE, Shape.TREE)

    def only_reads(self, words: Sequence[str]) -> bool:
        """Whether that command of its own is known to change nothing."""
        for pattern in map(str.split, self.reading_commands):
            given = words
            if pattern[-1:] == ["..."]:
                given, pattern = words[: len(pattern) - 1], pattern[:-1]
            if len(given) == len(pattern) and all(map(fnmatchcase, given, pattern)):
                return True
        return False

    def key_of(self, kind: Kind) -> str | None:
        return next((name for name, key in self.keys.items() if key.kind is kind), None)


# The keys that a stack file gives to the host and the root task, whatever the server.
COMMON_KEYS = {
    "type": Key(Kind.TEXT),
    "patience": Key(Kind.NUMBER, min=0, max=86400),
    "restart": Key(Kind.FLAG),
}

_FLAGS = "cacheable read_only ignores_case layer per_app hands_over judges grows listed"
_FIELDS = {
    "version": Key(Kind.NUMBER, one_of=[VERSION]),
    "on": Key(Kind.TEXT, one_of=["nothing", "file", "tree", "either"]),
    **dict.fromkeys(("least_on", "most_on"), Key(Kind.NUMBER, min=1, max=MAX_BELOW)),
    "changes_only_first": Key(Kind.FLAG),
    "exports": Key(Kind.TEXT, one_of=["file", "tree", "same"]),
    "routes": Key(Kind.TEXT, array=True, one_of=RIGHTS),
    **dict.fromkeys(_FLAGS.split(), Key(Kind.FLAG)),
    "most_memory": Key(Kind.SIZE),
    **dict.fromkeys(("suffixes", "reading_commands", "devices"), Key(Kind.TEXT, array=True)),
    "formats": FORMATS,
    "partition_types": PARTITION_TYPES,
    "keys": Key(Kind.ANY),
}
_KEY_FIELDS = {
    "kind": Key(Kind.TEXT, required=True, one_of=[*map(str, Kind)]),
    **dict.fromkeys(("required", "array", "memory"), Key(Kind.FLAG)),
    **dict.fromkeys(("excludes", "argument", "shown", "shown_unset"), Key(Kind.TEXT)),
    **dict.fromkeys(("default", "min", "max", "keys"), Key(Kind.ANY)),
    "one_of": Key(Kind.ANY, array=True),
}

# The host acts on these, so a server has at most one of each, and in no array or table.
_SINGLE = (
    *(*HOST_FILES, Kind.MOUNTS, Kind.MEDIA, Kind.PARTITION_NUMBER, Kind.BRANCH),
    *(Kind.TIME_ZONE, Kind.UTC_OFFSET, Kind.CODE_PAGE),
)
# It reads these by their names: the first two of any server, the others beside a host file.
_KNOWN = {"read_only": Kind.FLAG, "bypass": Kind.FLAG}
_KNOWN_BESIDE = {
    Kind.LOADED_FILE: {"size": Kind.SIZE, "room": Kind.SIZE},
    Kind.ATTACHED_FILE: {"bus": Kind.TEXT, "index": Kind.NUMBER, "sector_size": Kind.NUMBER},
}


def _read_key(reader: Reader, written: object, where: str, depth: int) -> Key | None:
    fields = reader.value(Key(Kind.TABLE, keys=_KEY_FIELDS), written, where)
    if reader.has_failed:
        return None
    kind = fields["kind"] = Kind(fields["kind"])
    for limit in {"min", "max"} & fields.keys():
        number = Key(Kind.SIZE if kind is Kind.SIZE else Kind.NUMBER)
        fields[limit] = reader.value(number, fields[limit], f"{where}.{limit}")
    if (kind is Kind.TABLE) != ("keys" in fields):
        reader.complain(f"{where}.keys", "a table needs them, and no other kind has any")
    elif kind is Kind.TABLE:
        fields["keys"] = _read_keys(reader, fields["keys"], f"{where}.keys", depth + 1)
    key = Key(**fields)
    if kind in _SINGLE and (depth or key.array):
        reader.complain(f"{where}.kind", f"'{kind}' cannot be in an array or a table")
    if key.memory and (kind is not Kind.SIZE or depth or key.array):
        reader.complain(f"{where}.memory", "is only for a single size")
    if key.default is None:
        return key
    if kind in (*HOST_FILES, Kind.MOUNTS, Kind.MEDIA):
        reader.complain(f"{where}.default", "only a stack file may name a host file or a server")
    return replace(key, default=reader.value(key, key.default, f"{where}.default"))


def _read_keys(reader: Reader, written: object, where: str, depth: int = 0) -> dict[str, Key]:
    if not isinstance(written, dict) or depth > MAX_DEPTH:
        reader.complain(where, f"must be a table of keys, nested at most {MAX_DEPTH} deep")
        return {}
    keys = {}
    for name, each in written.items():
        if key := _read_key(reader, each, f"{where}.{name}", depth):
            keys[name] = key
            if not all(re.fullmatch(r"[\w-]+", word) for word in (name, key.argument or name)):
                reader.complain(f"{where}.{name}", "a name has only letters, digits, '_' and '-'")
    return keys


def _check_keys(reader: Reader, description: Description) -> None:
    known = dict(_KNOWN)
    for kind, beside in _KNOWN_BESIDE.items():
        known |= beside if description.key_of(kind) else {}
    for name, key in description.keys.items():
        where = f"keys.{name}"
        if name in (*COMMON_KEYS, "on", "driver"):
            reader.complain(where, "is a key of every server")
        if name in known and (key.kind is not known[name] or key.array):
            reader.complain(f"{where}.kind", f"must be '{known[name]}' for a key of this name")
        if key.kind in _SINGLE and description.key_of(key.kind) != name:
            reader.complain(f"{where}.kind", f"a server has one '{key.kind}' at most")
        if key.excludes and key.excludes not in description.keys:
            hint = suggest(key.excludes, description.keys)
            reader.complain(f"{where}.excludes", f"there is no key '{key.excludes}'{hint}")


def parse_description(text: bytes, source: str) -> Description:
    """Refuses a bad one, naming `source` and the key."""
    try:
        document = tomllib.loads(text.decode("utf-8-sig"))
        if any("\0" in key + value for key, value in flatten(document)):
            raise ValueError("it holds a NUL character")
    except (ValueError, RecursionError) as error:
        raise BaklavaError(f"{source}: not a description in TOML and UTF-8: {error}") from error
    problems = Problems(source)
    reader = Reader(problems)
    fields: dict[str, Any] = reader.table(_FIELDS, document)
    problems.refuse_if_any()
    fields.pop("version", None)
    fields |= {name: Shape(fields[name]) for name in ("on", "exports") if name in fields}
    fields["keys"] = _read_keys(reader, fields.get("keys", {}), "keys")
    fields["formats"] = [
        read_signature(reader, each, f"formats[{index}]")
        for index, each in enumerate(fields["formats"])
    ]
    fields["partition_types"] = [
        read_partition_type(reader, each, f"partition_types[{index}]")
        for index, each in enumerate(fields["partition_types"])
    ]
    problems.refuse_if_any()
    description = Description(**fields, is_written=True)
    _check_keys(reader, description)
    for index, pattern in enumerate(description.devices):
        if not re.fullmatch(r"([0-9a-f]{2}){1,3}|[0-9a-f]{4}:[0-9a-f]{4}", pattern):
            wanted = 'a PCI class such as "0c0330", or IDs such as "1234:11e8"'
            reader.complain(f"devices[{index}]", f"must be {wanted}, not {pattern!r}")
    if description.least_on > description.most_on:
        reader.complain("least_on", "is more than most_on")
    if description.formats and not (description.on is Shape.FILE and description.exports):
        reader.complain("formats", 'need `on = "file"`, and `exports`')
    problems.refuse_if_any()
    return description
