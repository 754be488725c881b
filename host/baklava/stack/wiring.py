"""The checks that span tables: what is on what, and whether the files that they name exist."""

import graphlib
import itertools
from collections.abc import Callable
from pathlib import Path

from baklava import host_files, locations
from baklava.stack.model import (
    SHELL,
    Access,
    Bus,
    Cache,
    Crypt,
    Disk,
    Fat,
    OwnLayer,
    Partition,
    Server,
    Shape,
    Stack,
    View,
)
from baklava.stack.problems import Problems, suggest
from baklava.stack.rules import applies_to, is_alias
from baklava.stack.values import Place, names_of

# The root task's limits.
MAX_SERVERS = 128
MAX_APPS = 64


def _exports(stack: Stack, place: Place) -> Shape | None:
    """A layer made with the kit has the shape of what it is on."""
    server = stack.servers[place.server]
    for _ in stack.servers:  # Bounded, as the stack may have a cycle.
        if server.kit_routes is None:
            break
        below = server.below[0]
        if below.path or below.server not in stack.servers:
            return None
        server = stack.servers[below.server]
    return server.exports


def misfit(stack: Stack, place: Place, wanted: Shape | None) -> str | None:
    if place.server not in stack.servers:
        return f"there is no server '{place.server}'" + suggest(place.server, stack.servers)
    offered = _exports(stack, place)
    if place.path:
        return f"'{place.server}' is one file, with no paths" if offered is Shape.FILE else None
    if wanted is Shape.FILE and offered is Shape.TREE:
        return f"needs one file, but '{place}' is a directory tree; name a file: \"{place}:/a.img\""
    if wanted is Shape.TREE and offered is Shape.FILE:
        return f"needs a directory tree, but '{place}' is one file; put a fat server between them"
    return None


def _key_of_places(server: Server) -> str:
    return "mounts" if isinstance(server, View) else "on"


def check_places(stack: Stack, problems: Problems) -> None:
    for name, server in stack.servers.items():
        for place in server.below:
            if place.server != name and (problem := misfit(stack, place, server.consumes)):
                problems.add(f"server.{name}", _key_of_places(server), problem)
    for name, app in stack.apps.items():
        if app.root is None:
            if stack.servers or app.is_shell:
                problems.add(f"app.{name}", "root", "is missing")
        elif problem := misfit(stack, app.root, Shape.TREE if app.is_shell else None):
            problems.add(f"app.{name}", "root", problem)


def sort_servers(stack: Stack, problems: Problems) -> None:
    graph = {name: [place.server for place in each.below] for name, each in stack.servers.items()}
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        key = _key_of_places(stack.servers[cycle[0]])
        problems.add(f"server.{cycle[0]}", key, f"makes a cycle: {' -> '.join(cycle)}")
    else:
        stack.servers = {name: stack.servers[name] for name in order if name in stack.servers}


def _bytes_under(stack: Stack, place: Place) -> tuple[Place, list[int | None]]:
    """What `place` is a part of, below the layers that it passes, and the partitions' numbers."""
    numbers: list[int | None] = []
    for _ in stack.servers:  # Bounded, as the stack may have a cycle.
        server = stack.servers.get(place.server)
        if isinstance(server, View) and (mounted := server.place_of(place.path)):
            place = mounted[0]
            continue
        if server is None or not (
            isinstance(server, Access | Cache | Crypt | Partition) or server.kit_routes is not None
        ):
            break
        numbers[:0] = [server.number] if isinstance(server, Partition) else []
        place = Place(server.below[0].server, server.below[0].path + place.path)
    return place, numbers


def _stored_names(place: Place) -> list[str]:
    """FAT drops trailing dots and spaces."""
    return [name.rstrip(". ") for name in names_of(place.path)]


def _may_be_one_file(one: Place, other: Place) -> bool:
    """Only the volume knows which long name an 8.3 alias stands for."""
    names, others = _stored_names(one), _stored_names(other)
    return (one.server, len(names)) == (other.server, len(others)) and all(
        name == rival or is_alias(name) != is_alias(rival)
        for name, rival in zip(names, others, strict=True)
    )


def check_volumes(stack: Stack, problems: Problems) -> None:
    """Each fat caches its volume's metadata, so a writer must have the volume to itself."""
    fats = stack.of_type(Fat)
    for name, fat in fats.items():
        if fat.format and fat.read_only:
            problems.add(f"server.{name}", "format", "cannot be true together with read_only")
    for (first_name, first), (name, fat) in itertools.combinations(fats.items(), 2):
        place, numbers = _bytes_under(stack, fat.on)
        first_place, first_numbers = _bytes_under(stack, first.on)
        apart = not _may_be_one_file(place, first_place) or any(
            one and other and one != other
            for one, other in zip(numbers, first_numbers, strict=False)
        )
        if apart or (first.read_only and fat.read_only):
            continue
        if _stored_names(place) != _stored_names(first_place):
            message = f"'{place}' and '{first_place}', which '{first_name}' is on, may be one file"
            problems.add(f"server.{name}", "on", f"{message}; write both with their long names")
        else:
            message = f"'{first_name}' is on '{place}' too; to share it, both must be read_only"
            hint = ", or each on a partition with a number of its own" if numbers else ""
            problems.add(f"server.{name}", "on", message + hint)


def check_disks(stack: Stack, problems: Problems) -> None:
    drivers: dict[tuple[Bus, int], str] = {}
    for name, disk in stack.of_type(Disk).items():
        first = drivers.setdefault((disk.bus, disk.index), name)
        if first != name:
            message = f"'{first}' is {disk.bus} disk {disk.index} already"
            problems.add(f"server.{name}", "index", message)
        if disk.bus is Bus.AHCI and disk.sector_size != 512:
            problems.add(f"server.{name}", "sector_size", "QEMU's AHCI disks have only 512")


def check_counts(stack: Stack, problems: Problems) -> None:
    for kind, tasks, limit in (
        ("servers", stack.servers, MAX_SERVERS),
        ("apps", stack.apps, MAX_APPS),
    ):
        if len(tasks) > limit:
            problems.add("", "", f"has {len(tasks)} {kind}; the limit is {limit}")


def check_host_files(stack: Stack, problems: Problems) -> None:
    def check(table: str, key: str, test: Callable[[Path], None], path: Path) -> None:
        try:
            test(path)
        except ValueError as error:
            problems.add(table, key, str(error))

    for name, ramdisk in stack.ramdisks.items():
        if ramdisk.image and ramdisk.size:
            problems.add(f"server.{name}", "size", "give image or size, not both")
        elif ramdisk.image:
            check(f"server.{name}", "image", host_files.check_readable, ramdisk.image)
        elif not ramdisk.size:
            problems.add(f"server.{name}", "image", "is missing; a ramdisk needs image or size")
    for name, server in stack.servers.items():
        if isinstance(server, Disk) and server.image:
            check(f"server.{name}", "image", host_files.check_disk, server.image)
        if isinstance(server, OwnLayer):
            check(f"server.{name}", "type", host_files.check_program, server.executable)
    for name, app in stack.apps.items():
        if app.program.parent != locations.PROGRAMS:
            check(f"app.{name}", "program", host_files.check_program, app.program)


def _servers_above(stack: Stack, lowest: str) -> set[str]:
    reached = {lowest}
    for name, server in stack.servers.items():  # Each comes after those that it is on.
        if any(place.server in reached for place in server.below):
            reached.add(name)
    return reached - {lowest}


def warn_of_idle_rules(stack: Stack, problems: Problems) -> None:
    """A rule for an absent app is legal, but a misspelt denial would deny nothing."""
    for name, access in stack.of_type(Access).items():
        # A mount of a stack without apps is the shell. A server above has a label of its own.
        labels = [*(stack.apps or [SHELL]), *_servers_above(stack, name)]
        for index, rule in enumerate(access.rules):
            if not any(applies_to(rule.app, label) for label in labels):
                message = f"there is no app '{rule.app}', so this rule never applies"
                stack.warnings.append(
                    problems.describe(f"server.{name}", f"rules[{index}].app", message)
                )
