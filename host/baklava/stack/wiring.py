"""The checks that span tables: what is on what, and whether the files that they name exist."""

import graphlib
import itertools
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from baklava import host_files, locations
from baklava.stack import catalog
from baklava.stack.description import Shape
from baklava.stack.keys import Kind, values_in
from baklava.stack.model import SHELL, Bus, Server, Stack
from baklava.stack.problems import Problems, suggest
from baklava.stack.values import Place, names_of

# The root task's limits.
MAX_SERVERS = 128
MAX_APPS = 64


def _exports(stack: Stack, place: Place) -> Shape | None:
    server = stack.servers[place.server]
    for _ in stack.servers:  # Bounded, as the stack may have a cycle.
        if server.description.exports is not Shape.SAME:
            return server.description.exports
        if len(server.on) != 1 or server.on[0].path or server.on[0].server not in stack.servers:
            break
        server = stack.servers[server.on[0].server]
    return None


def misfit(stack: Stack, place: Place, wanted: Shape | None) -> str | None:
    if place.server not in stack.servers:
        return f"there is no server '{place.server}'" + suggest(place.server, stack.servers)
    offered = _exports(stack, place)
    if place.path:
        return f"'{place.server}' is one file, with no paths" if offered is Shape.FILE else None
    if wanted is Shape.FILE and offered is Shape.TREE:
        return f"needs one file, but '{place}' is a directory tree; name a file: \"{place}:/a.img\""
    if wanted is Shape.TREE and offered is Shape.FILE:
        formats = catalog.types_that(lambda description: description.is_format)
        remedy = f"put a {formats} server between them"
        return f"needs a directory tree, but '{place}' is one file; {remedy}"
    return None


def _key_of_places(server: Server) -> str:
    return server.description.key_of(Kind.MOUNTS) or "on"


def check_places(stack: Stack, problems: Problems) -> None:
    for name, server in stack.servers.items():
        for place in server.below:
            if place.server != name and (problem := misfit(stack, place, server.description.on)):
                problems.add(f"server.{name}", _key_of_places(server), problem)
    for name, app in stack.apps.items():
        if name == SHELL and app.daemon:
            problems.add(f"app.{name}", "daemon", "is for other apps: a run waits for its shell")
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


def check_exclusions(stack: Stack, problems: Problems) -> None:
    for name, server in stack.servers.items():
        given = {key for key, value in server.keys.items() if value is not False}
        for key, described in server.description.keys.items():
            if {key, other := described.excludes} <= given:
                flags = f"cannot be true together with {other}"
                either = f"give {other} or {key}, not both"
                problems.add(f"server.{name}", key, flags if server.keys[key] is True else either)


def check_mount_points(stack: Stack, problems: Problems) -> None:
    for name, server in stack.having(Kind.MOUNTS).items():
        written: dict[tuple[str, ...], str] = {}
        folded, media = stack.ignores_case(name), server.value_of(Kind.MEDIA)
        for point in server.mounts:
            if (
                media
                and names_of(point, folded)[:-1] == names_of(media, folded)
                and names_of(point)
            ):
                message = f"'{point}' is in '{media}', where it could hide a disk"
                problems.add(f"server.{name}", _key_of_places(server), message)
            first = written.setdefault(tuple(names_of(point, folded)), point)
            if first != point:
                message = f"'{first}' and '{point}' are the same mount point"
                problems.add(f"server.{name}", _key_of_places(server), message)


def _bytes_under(stack: Stack, place: Place) -> tuple[Place, list[int | None]]:
    """What `place` is a part of, below the layers that it passes, and the partitions' numbers."""
    numbers: list[int | None] = []
    for _ in stack.servers:  # Bounded, as the stack may have a cycle.
        server = stack.servers.get(place.server)
        if server and (mount := stack.mounted_at(place)):
            place = mount.on
        elif server and server.is_layer:
            if server.has(Kind.PARTITION_NUMBER):
                numbers.insert(0, server.value_of(Kind.PARTITION_NUMBER))
            place = Place(server.on[0].server, server.on[0].path + place.path)
        else:
            break
    return place, numbers


def check_volumes(stack: Stack, problems: Problems) -> None:
    """A format caches its volume's metadata, so a writer must have the volume to itself. Only the
    volume knows every spelling of a name: what passes here, the second server refuses at boot."""
    uses = []
    for name, server in stack.formats.items():
        for on in server.on[:1]:
            place, numbers = _bytes_under(stack, on)
            file = place.server, names_of(place.path, stack.ignores_case(place.server))
            uses.append((name, server.read_only, place, file, numbers))
    for first, second in itertools.combinations(uses, 2):
        first_name, first_only_reads, _, first_file, first_numbers = first
        name, only_reads, place, file, numbers = second
        apart = file != first_file or any(
            one and other and one != other
            for one, other in zip(numbers, first_numbers, strict=False)
        )
        if not apart and not (first_only_reads and only_reads):
            message = f"'{first_name}' is on '{place}' too; to share it, both must be read_only"
            hint = ", or each on a partition with a number of its own" if numbers else ""
            problems.add(f"server.{name}", "on", message + hint)


def check_disks(stack: Stack, problems: Problems) -> None:
    drivers: dict[tuple[Bus, int], str] = {}
    for name, disk in stack.disks.items():
        first = drivers.setdefault((disk.bus, disk.index), name)
        if first != name and "bus" in stack.servers[name].description.keys:
            message = f"'{first}' is {disk.bus} disk {disk.index} already"
            problems.add(f"server.{name}", "index", message)
        if disk.bus in (Bus.AHCI, Bus.SD) and disk.sector_size != 512:
            message = f"QEMU's {disk.bus.upper()} disks have only 512"
            problems.add(f"server.{name}", "sector_size", message)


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

    for name, server in stack.servers.items():
        table, key_of = f"server.{name}", server.description.key_of
        if (ramdisk := server.ramdisk) and (key := key_of(Kind.LOADED_FILE)):
            if ramdisk.image:
                check(table, key, host_files.check_readable, ramdisk.image)
            elif not ramdisk.size:
                problems.add(table, key, f"is missing; a {server.type} needs {key} or size")
        if (image := server.value_of(Kind.ATTACHED_FILE)) and (key := key_of(Kind.ATTACHED_FILE)):
            check(table, key, host_files.check_disk, image)
        if "/" in server.type:
            check(table, "type", catalog.check_program, server.program)
    for name, app in stack.apps.items():
        if app.program.parent != locations.PROGRAMS:
            check(f"app.{name}", "program", catalog.check_program, app.program)


def _servers_above(stack: Stack, lowest: str) -> set[str]:
    reached = {lowest}
    for name, server in stack.servers.items():  # Each comes after those that it is on.
        if any(place.server in reached for place in server.below):
            reached.add(name)
    return reached - {lowest}


def matches_app(pattern: str, label: str) -> bool:
    """Only * and ? are special."""
    return fnmatchcase(label, pattern.replace("[", "[[]"))


def warn_of_idle_patterns(stack: Stack, problems: Problems) -> None:
    """A rule for an absent app is legal, but a misspelt denial would deny nothing."""
    for name, server in stack.servers.items():
        patterns = list(values_in(server.description.keys, server.keys, Kind.APP_PATTERN))
        # A mount of a stack without apps is the shell. A server above has a label of its own.
        labels = [*(stack.apps or [SHELL]), *_servers_above(stack, name)] if patterns else []
        for key, pattern in patterns:
            if not any(matches_app(pattern, label) for label in labels):
                message = f"there is no app '{pattern}', so this rule never applies"
                stack.warnings.append(problems.describe(f"server.{name}", key, message))
