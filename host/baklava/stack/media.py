"""What a stack needs to open disks while it runs: see docs/internals/media.md."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.sizes import MIB
from baklava.stack import parts
from baklava.stack.choices import Choices, conventions
from baklava.stack.keys import Kind
from baklava.stack.model import Bus, Disk, Server, Stack
from baklava.stack.recognisers import openers, signatures
from baklava.stack.wiring import MAX_SERVERS

MEMORY = 96 * MIB  # Enough for four open volumes, each with its cache.


def vacancies(stack: Stack) -> int:
    """For added servers, of which a volume takes three to six."""
    return min(48, MAX_SERVERS - len(stack.servers))


def traits(recipe: Server) -> Iterator[str]:
    """All that the shell knows of a type of server."""
    description, table = recipe.description, parts.table()
    yield from (part for part in ("table", "buffer", "usual") if table[part] == recipe.type)
    known = {
        "bus": recipe.disk,
        "format": description.is_format,
        "container": description.formats and not description.is_format,
        "read_only": description.read_only or description.grows,  # A real disk cannot grow.
        "prompts": recipe.has(Kind.SECRET),
        "salvage": "salvage" in description.keys,
        "branch": recipe.has(Kind.BRANCH),
    }
    yield from (trait for trait, holds in known.items() if holds)


def _recipes(choices: Choices) -> dict[str, Server]:
    table, types = parts.table(), openers()
    recipes = {str(bus): parts.server(table["attached"], bus=str(bus)) for bus in Bus}
    recipes |= {kind: parts.unplaced(kind) for kind in (table["table"], table["buffer"], *types)}
    recipes[table["table"]] = recipes[table["table"]].telling(
        formats=signatures(types), wanted=list(types), preferred=table["preferred"]
    )
    keys = {key: value for each in conventions(choices).values() for key, value in each.items()}
    return {name: each.with_keys(keys) for name, each in recipes.items()}


def _loose_disks(values: Sequence[str], stack: Stack, read_only: bool) -> dict[str, Disk]:
    """Each value is [BUS=]FILE. They come after the stack's own disks of their bus."""
    disks = list(stack.disks.values())
    for value in values:
        name, equals, file = value.partition("=")
        bus, file = (Bus(name), file) if equals and name in list(Bus) else (Bus.VIRTIO, value)
        image = Path(file).expanduser() if file.startswith("~/") else Path(file)
        try:
            host_files.check_disk(image)
        except ValueError as error:
            raise BaklavaError(f"--attach: {error}") from error
        disks.append(Disk(image, bus, sum(each.bus is bus for each in disks), 512, read_only))
    return {f"{each.bus} {each.index}": each for each in disks[len(stack.disks) :]}


def _number(disk: Disk) -> int:
    """As in its name. In QEMU each disk has a controller of its own, of six ports on AHCI."""
    return {Bus.AHCI: 6 * disk.index, Bus.USB: disk.index + 1}.get(disk.bus, disk.index)


def provide(stack: Stack, choices: Choices) -> None:
    """Gives a stack that shows media the recipes for their servers, and the disks of --attach."""
    if any(each.value_of(Kind.MEDIA) for each in stack.servers.values()):
        stack.recipes = _recipes(choices)
        stack.loose_disks = _loose_disks(choices.attached, stack, choices.read_only)
        for disk in stack.loose_disks.values():
            if (size := disk.image_bytes) is not None:
                end = {f"image_bytes_{_number(disk)}": size}
                stack.recipes[disk.bus] = stack.recipes[disk.bus].telling(**end)
    elif choices.attached:
        raise BaklavaError("--attach: the stack has no view with `media`, to open the disk in")
