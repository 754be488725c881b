"""The stack that makes a new image. Its servers' descriptions say what there is to make."""

import hashlib
import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from baklava.errors import BaklavaError
from baklava.stack import catalog, parts
from baklava.stack.choices import Choices, conventions
from baklava.stack.description import Description, Shape
from baklava.stack.load import parse_stack
from baklava.stack.model import SHELL, Stack
from baklava.stack.partition_types import EFI_SYSTEM, LINUX_DATA
from baklava.stack.problems import one_of

RAW = "raw"
# A container's server takes a file of zeros, and makes it as long as it needs.
BLANK_CONTAINER = 512


class Table(StrEnum):
    MBR = "mbr"
    GPT = "gpt"


@dataclass(frozen=True)
class Blank:
    size: int
    type: str | None  # Of the volume's server. None leaves the container's disk empty.
    variant: str | None
    container: str | None
    label: str | None = None
    table: Table | None = None
    is_efi: bool = False
    epoch: int | None = None
    seed: str | None = None

    @property
    def file_size(self) -> int:
        return BLANK_CONTAINER if self.container else self.size


def _makers() -> dict[str, Description]:
    return {name: each for name, each in catalog.types().items() if "format" in each.keys}


def _containers() -> dict[str, Description]:
    found = _makers().items()
    return {name: it for name, it in found if it.exports is Shape.FILE and "size" in it.keys}


def _volumes() -> dict[str, tuple[str, str | None]]:
    """The type and the variant, by what users call them."""
    found: dict[str, tuple[str, str | None]] = {}
    for name, description in _makers().items():
        if description.is_format:
            variants = description.keys["variant"].one_of if "variant" in description.keys else ()
            found |= {name: (name, None)} | {str(each): (name, str(each)) for each in variants}
    return found


def format_names() -> list[str]:
    return [*_volumes(), *_containers()]


def blank_of(image: Path, size: int, format_name: str, container: str | None) -> Blank:
    """As in other tools, "disk.qcow2" is in that container, unless the user names another."""
    volumes, containers = _volumes(), _containers()
    if container not in (None, RAW, *containers):
        raise BaklavaError(f"--container: choose {one_of([RAW, *containers])}")
    if format_name in containers and container in (None, format_name):
        return Blank(size, None, None, format_name)
    if format_name not in volumes:
        choices = one_of([*volumes, *([] if container else containers)])
        raise BaklavaError(f"--format: can't make {format_name!r}; choose {choices}")
    named = (name for name, each in containers.items() if image.suffix.lower() in each.suffixes)
    container = container or next(named, None)
    return Blank(size, *volumes[format_name], None if container == RAW else container)


def _random_bytes(blank: Blank) -> bytes:
    """Images that are meant to differ get different identifiers, even if they are made alike."""
    if blank.epoch is None and blank.seed is None:
        return os.urandom(64)
    traits = blank.size, blank.type, blank.variant, blank.label, blank.epoch, blank.seed
    return hashlib.sha512(os.fsencode("\0".join(map(str, traits)))).digest()


def blank_stack(blank: Blank, choices: Choices) -> Stack:
    """`choices.mounted` is a file of `blank.file_size` zeros."""
    part, random = parts.table(), _random_bytes(blank)
    servers: dict[str, dict[str, Any]] = {part["bottom"]: {"type": part["attached"]}}
    told: dict[str, dict[str, object]] = {}

    def add(kind: str, **keys: object) -> None:
        given = {key: value for key, value in keys.items() if value is not None}
        servers[kind] = {"type": kind, "on": list(servers)[-1], **given}

    if blank.container:
        add(blank.container, format=True, size=blank.size)
    if blank.type is None:  # The gateway needs some tree to stand on.
        servers[part["in_memory"]] = {"type": part["in_memory"]}
    else:
        description = _makers()[blank.type]
        if blank.label is not None and "label" not in description.keys:
            raise BaklavaError(f"--label: a volume of type {blank.type} has none")
        if blank.table:
            add(part["table"])
            types = [EFI_SYSTEM] if blank.is_efi else [*description.partition_types, LINUX_DATA]
            told[part["table"]] = {
                "new_table": blank.table,
                "identifiers": random[:32].hex(),
                "types": types,
            }
        add(blank.type, format=True, variant=blank.variant, label=blank.label)
        seed = [int.from_bytes(random[at : at + 8], signed=True) for at in (32, 40)]
        told[blank.type] = {"seed": seed, "is_zeroed": True}
        if blank.epoch is not None:
            told[blank.type]["clock"] = blank.epoch * 10**9
    apps = {SHELL: {"program": "shell", "root": list(servers)[-1]}}
    stack = parse_stack({"server": servers, "app": apps}, choices=Choices(mounted=choices.mounted))
    if blank.epoch is not None and choices.time_zone is None and choices.utc_offset is None:
        choices = replace(choices, utc_offset="+00:00")
    for name, server in stack.servers.items():
        for keys in conventions(choices).values():
            server = server.with_keys(keys)
        stack.servers[name] = server.telling(**told.get(name, {}))
    return stack
