"""The stack for an image that comes with no stack file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.errors import BaklavaError
from baklava.stack import luks, parts
from baklava.stack.choices import NO_CHOICES, Choices
from baklava.stack.load import parse_stack
from baklava.stack.model import Stack


def _luks_partitions(image: Path, choices: Choices) -> list[int | None]:
    """Those that the user may mean. Of several, the partition server will ask for one."""
    volumes = luks.volumes_on(image)
    meant = [number for number in volumes if choices.partition in (None, number)]
    encrypted = [number for number in meant if volumes[number].is_luks]
    if choices.key_files and not encrypted:
        where = f"partition {choices.partition} of " if choices.partition else ""
        raise BaklavaError(f"--key-file: {where}{image} holds no LUKS volume")
    return encrypted if choices.key_files or len(meant) == 1 else []


def default_stack(choices: Choices = NO_CHOICES) -> Stack:
    """A shell that may do anything to the given image or disk, or else to the demo volume."""
    if choices.disks and choices.images:
        raise BaklavaError("give --image or --disk, not both; or name a stack file with both kinds")
    plain = _default_stack(replace(choices, key_files=()), encrypted=False)
    image = (plain.ramdisks | plain.disks)[parts.bottom_name()].image
    encrypted = _luks_partitions(image, choices) if image else []
    if len(encrypted) == 1 and choices.partition is None:
        choices = replace(choices, partition=encrypted[0])
    return _default_stack(choices, encrypted=True) if encrypted else plain


def _default_stack(choices: Choices, encrypted: bool) -> Stack:
    types = parts.table()
    bottom = {"type": types["loaded"], "image": str(locations.DEMO_VOLUME)}
    servers: dict[str, dict[str, Any]] = {
        types["bottom"]: {"type": types["attached"]} if choices.disks else bottom
    }
    # Routes end at a cache, and those of a plain mount have to reach the host.
    buffered = bool(choices.disks or (choices.mounted and encrypted))
    for each in [types["table"], *["crypt"] * encrypted, *[types["buffer"]] * buffered]:
        servers[each] = {"type": each, "on": list(servers)[-1]}
    servers[types["usual"]] = {"type": types["usual"], "on": list(servers)[-1]}
    if not choices.mounted:  # There it would cost each call a crossing, and show nobody anything.
        servers["guard"] = types["guard"] | {"on": list(servers)[-1]}
    apps = {"shell": {"program": "shell", "root": list(servers)[-1]}}
    return parse_stack({"server": servers, "app": apps}, choices=choices)
