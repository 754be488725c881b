"""The `partition_types` of a description: how a new partition table marks its volumes.

The host only hands them on, in the form that servers/partition/new_table.h reads.
"""

import re
from collections.abc import Mapping
from typing import Any

from baklava.stack.keys import Key, Kind, Reader

PartitionType = Mapping[str, Any]

PARTITION_TYPES = Key(
    Kind.TABLE,
    default=(),
    array=True,
    keys={
        "mbr": Key(Kind.NUMBER, required=True, min=1, max=255),
        "gpt": Key(Kind.TEXT, required=True),
        "at": Key(Kind.NUMBER, default=0, min=0, max=1 << 19),
        "text": Key(Kind.TEXT, default=""),
    },
)


def _stored(guid: str) -> str:
    """Its first three fields are little-endian."""
    fields = [bytes.fromhex(each) for each in guid.split("-")]
    return b"".join([*(each[::-1] for each in fields[:3]), *fields[3:]]).hex()


LINUX_DATA: PartitionType = {"mbr": 0x83, "gpt": _stored("0FC63DAF-8483-4772-8E79-3D69D8477DE4")}
EFI_SYSTEM: PartitionType = {"mbr": 0xEF, "gpt": _stored("C12A7328-F81F-11D2-BA4B-00A0C93EC93B")}


def read_partition_type(reader: Reader, table: dict[str, Any], where: str) -> PartitionType:
    """`table` has been read as one of PARTITION_TYPES, with no mistake."""
    if not re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}", table["gpt"]):
        reader.complain(f"{where}.gpt", "is not a GUID")
        return table
    return table | {"gpt": _stored(table["gpt"])}
