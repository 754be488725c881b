"""The stack for an image that comes with no stack file.

The host never looks into the image. It guesses what is there, and the guest stops the boot with a
report if that is wrong. docs/internals/recognition.md says why.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from baklava import locations
from baklava.errors import BaklavaError, Status
from baklava.stack import catalog, parts
from baklava.stack.choices import NO_CHOICES, Choices, conventions
from baklava.stack.description import Description
from baklava.stack.keys import Kind
from baklava.stack.load import parse_stack
from baklava.stack.model import SHELL, Guess, Stack, Volume
from baklava.stack.problems import one_of

MAX_CONTAINERS = 4


@dataclass(frozen=True)
class _Level:
    """What is taken from one file: the image, or what a container in it exports."""

    type: str
    partition: int | None = None
    is_known: bool = False


def _openers() -> dict[str, Description]:
    """The types that recognise a format; those of volumes before those of containers."""
    found = [(name, each) for name, each in catalog.types().items() if each.formats]
    return dict(sorted(found, key=lambda item: not item[1].is_format))


def _takes_secret(description: Description) -> bool:
    return description.key_of(Kind.SECRET) is not None


def _image_name(choices: Choices) -> str:
    given = [*choices.images, *choices.disks, choices.mounted or locations.DEMO_VOLUME]
    return str(given[0]).removeprefix(f"{parts.bottom_name()}=")


def _guess(choices: Choices, levels: Sequence[_Level]) -> str:
    """The type of the server that goes on top of `levels`."""
    types = _openers()
    if choices.key_files and not any(_takes_secret(types[level.type]) for level in levels):
        likely = [name for name, each in types.items() if _takes_secret(each)]
    else:
        suffix = "" if levels else Path(_image_name(choices)).suffix.lower()
        likely = [name for name, each in types.items() if suffix in each.suffixes]
    return likely[0] if likely else str(parts.table()["usual"])


def _add(servers: dict[str, dict[str, Any]], kind: str, **keys: object) -> str:
    count = sum(each["type"] == kind for each in servers.values())
    name = f"{kind}{count + 1}" if count else kind
    servers[name] = {"type": kind, "on": list(servers)[-1], **keys}
    return name


def _build(choices: Choices, known: Sequence[_Level]) -> Stack:
    types, part = _openers(), parts.table()
    levels = list(known)
    if isinstance(choices.partition, str):
        raise BaklavaError("--partition all is not built")
    while not levels or not types[levels[-1].type].is_format:
        unused = None if any(level.partition for level in levels) else choices.partition
        first = len(levels) == len(known)
        levels.append(_Level(_guess(choices, levels), unused if first else None))
    if choices.partition and not any(level.partition for level in levels):
        levels[-1] = replace(levels[-1], partition=choices.partition)  # It will say what is wrong.
    *containers, top = (types[level.type] for level in levels)

    bottom = {"type": part["loaded"], "image": str(locations.DEMO_VOLUME)}
    servers = {part["bottom"]: {"type": part["attached"]} if choices.disks else bottom}
    guesses = {}
    for index, level in enumerate(levels):
        description = types[level.type]
        if index == 0 or level.partition or not level.is_known:
            number = {"number": level.partition} if level.partition else {}
            name = _add(servers, part["table"], **number)
            if not level.is_known:
                insist = bool(choices.key_files) and _takes_secret(description)
                wanted = [level.type] if insist else list(types)
                revise = partial(_revise, choices, levels[: index + 1])
                guesses[name] = Guess(level.type, wanted, insist, revise)
        # Routes end at a cache, and those of a mount should reach the host if they can.
        ends_routes = any(not each.routes for each in containers)
        if description.is_format and (choices.disks or (choices.mounted and ends_routes)):
            _add(servers, part["buffer"])
        _add(servers, level.type)
    if not choices.mounted:  # There it would cost each call a crossing, and show nobody anything.
        servers["guard"] = part["guard"] | {"on": list(servers)[-1]}
    apps = {SHELL: {"program": "shell", "root": list(servers)[-1]}}

    if choices.partition is not None and choices.partition < 1:
        raise BaklavaError("--partition: partitions are numbered from 1")
    read_only = choices.read_only or top.read_only
    plain = replace(choices, partition=None, utc_offset=None, time_zone=None, codepage=None)
    stack = parse_stack(
        {"server": servers, "app": apps}, choices=replace(plain, read_only=read_only)
    )
    for keys in conventions(choices).values():  # A format that has no use for one ignores it.
        stack.servers = {name: each.with_keys(keys) for name, each in stack.servers.items()}
    return replace(stack, guesses=guesses)


def _revise(choices: Choices, levels: Sequence[_Level], volumes: Sequence[Volume]) -> Stack:
    """The last of `levels` was a wrong guess. Those before it were right, or the guest would not
    have got so far, but it has not said which partitions it took."""
    types = _openers()
    *below, guessed = levels
    chosen = next((volume for volume in volumes if volume.chosen), None)
    found = _Level(guessed.type, chosen.partition if chosen else None, is_known=True)
    if chosen and chosen.type:
        if chosen.type not in types:
            message = f"the guest is not to be believed: no server of type {chosen.type!r} fits"
            raise BaklavaError(message, Status.CRASH)
        found = replace(found, type=chosen.type)
    is_last = not (chosen and chosen.type) or types[found.type].is_format
    if choices.key_files and is_last and not any(_takes_secret(types[x.type]) for x in below):
        titles = one_of({each.formats[0].title for each in types.values() if _takes_secret(each)})
        where = f"partition {choices.partition} of " if choices.partition else ""
        raise BaklavaError(f"--key-file: {where}{_image_name(choices)} holds no {titles} volume")
    if len(below) >= MAX_CONTAINERS and not is_last:
        message = f"{_image_name(choices)} has containers nested more than {MAX_CONTAINERS} deep"
        raise BaklavaError(message, Status.FAILURE)
    return _build(choices, [*below, found])


def default_stack(choices: Choices = NO_CHOICES) -> Stack:
    """A shell that may do anything to the given image or disk, or else to the demo volume."""
    if choices.disks and choices.images:
        raise BaklavaError("give --image or --disk, not both; or name a stack file with both kinds")
    return _build(choices, [])
