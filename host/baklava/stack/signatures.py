"""The `formats` of a description: by which bytes the guest knows each.

The host only hands them on, in the form that libfs/block/signatures.h reads.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from baklava.stack.keys import Key, Kind, Reader

MAX_FIELD_BYTES = 64

_AT = Key(Kind.NUMBER, required=True, min=0, max=1 << 32)
_TESTS = Key(
    Kind.TABLE,
    default=(),
    array=True,
    keys={"at": _AT, "text": Key(Kind.ANY), "hex": Key(Kind.ANY), "not": Key(Kind.FLAG, False)},
)
_NUMBER = Key(
    Kind.TABLE,
    required=True,
    keys={"at": _AT, "size": Key(Kind.NUMBER, required=True, min=1, max=8)},
)
_LABEL = {
    "at": _AT,
    "size": Key(Kind.NUMBER, required=True, min=1, max=MAX_FIELD_BYTES),
    "match": _TESTS,
}
FORMATS = Key(
    Kind.TABLE,
    default=(),
    array=True,
    keys={
        "title": Key(Kind.TEXT, required=True),
        "match": _TESTS,
        "labels": Key(Kind.TABLE, (), array=True, keys=_LABEL),
        "sizes": Key(Kind.TABLE, (), array=True, keys={"count": _NUMBER, "unit": _NUMBER}),
    },
)


@dataclass(frozen=True)
class Signature:
    title: str
    arguments: Mapping[str, Any]


def _alternatives(test: Mapping[str, Any]) -> list[bytes]:
    if ("text" in test) == ("hex" in test):
        raise ValueError("give text or hex")
    written = test.get("text", test.get("hex"))
    written = written if isinstance(written, list) else [written]
    if not all(isinstance(each, str) for each in written):
        raise ValueError("text and hex are strings, or arrays of them")
    if "hex" in test and not all(re.fullmatch(r"( *[0-9a-fA-F]{2})*", each) for each in written):
        raise ValueError("hex has two hexadecimal digits for each byte")
    found = [bytes.fromhex(each) if "hex" in test else each.encode() for each in written]
    if len({*map(len, found)}) != 1 or not 0 < len(found[0]) <= MAX_FIELD_BYTES:
        raise ValueError(f"each alternative must have the same 1 to {MAX_FIELD_BYTES} bytes")
    return found


def _tests(reader: Reader, tests: list[dict[str, Any]], where: str) -> str:
    """As "11=0002,0004 14!0000"."""
    words = []
    for index, test in enumerate(tests):
        try:
            alternatives = ",".join(each.hex() for each in _alternatives(test))
            words.append(f"{test['at']}{'!' if test['not'] else '='}{alternatives}")
        except ValueError as error:
            reader.complain(f"{where}.match[{index}]", str(error))
    return " ".join(words)


def read_signature(reader: Reader, table: dict[str, Any], where: str) -> Signature:
    """`table` has been read as one of FORMATS, with no mistake."""
    if all(test["not"] for test in table["match"]):
        reader.complain(f"{where}.match", "needs some bytes that must be there")
    labels = [
        label | {"match": _tests(reader, label["match"], f"{where}.labels[{index}]")}
        for index, label in enumerate(table["labels"])
    ]
    arguments = {"match": _tests(reader, table["match"], where), "labels": labels}
    return Signature(table["title"], table | arguments | {"sizes": list(table["sizes"])})
