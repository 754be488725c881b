"""The servers for what a disk holds: by what has been found, and beyond that by a guess."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from baklava import locations
from baklava.errors import BaklavaError, Status
from baklava.messages import printable
from baklava.stack import parts
from baklava.stack.choices import ALL, who_salvages, without_branches
from baklava.stack.default import foreign, unwrapping
from baklava.stack.default.findings import (
    CHOSEN,
    IMAGE,
    Way,
    way_to,
    what_in_host_file,
    which_nameplate,
    which_volumes,
    whole_of,
)
from baklava.stack.default.plan import Plan, refusal
from baklava.stack.keys import MAX_BELOW, Kind
from baklava.stack.model import Server
from baklava.stack.problems import one_of
from baklava.stack.recognisers import openers, signatures
from baklava.stack.reports import Volume, disbelief
from baklava.stack.wiring import MAX_SERVERS

MAX_CONTAINERS = 4
# What is left of the root task's limit when no further partition is added.
SERVERS_IN_RESERVE = 16


def locked_types() -> list[str]:
    return [name for name, each in openers().items() if each.key_of(Kind.SECRET)]


def nothing_to_unlock(where: str) -> BaklavaError:
    titles = one_of(openers()[name].formats[0].title for name in locked_types())
    return BaklavaError(f"--key-file: {where} holds no {titles} volume")


@dataclass(frozen=True)
class File:
    """What a server of the stack exports."""

    server: str
    way: Way
    title: str  # For messages.
    partition: int | str | None  # The user's wish, until the outermost table has had it.
    is_raw: bool  # It is known to be a disk, as is all that an overlay or a wrapped image shows.
    containers: tuple[str, ...] = ()  # The types of those around it.
    prefix: str = ""  # Of its servers' names, where several partitions are open.


class Volumes:
    """Each `add` gives the server with the tree, which a survey doesn't have."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._choices, self._found = plan, plan.choices, plan.found
        self._part, self._types, self._locked = parts.table(), openers(), locked_types()
        if plan.choices.branch:
            able = [name for name, each in self._types.items() if each.key_of(Kind.BRANCH)]
            self._part = self._part | {"usual": able[0], "preferred": [*able, *self._locked]}

    def add_contents(self, file: File) -> str | None:
        volumes = self._found.volumes.get(file.way)
        if volumes is None:
            return self._add_guess(file)
        whole = whole_of(volumes)
        if file.partition == ALL and not whole:
            return self._add_partitions(file, volumes)
        if chosen := whole or next((each for each in volumes if each.chosen), None):
            return self._add_volume(file, chosen)
        raise nothing_to_unlock(file.title)

    def _table(self, file: File, number: int | None) -> Server:
        server = parts.server(self._part["table"], file.server).with_keys({"number": number})
        return server.telling(formats=signatures(self._types))

    def _needs_secret(self, file: File) -> bool:
        is_unlocked = any(kind in self._locked for kind in file.containers)
        is_one_of_all = bool(file.prefix) or self._plan.surveys
        return bool(self._choices.key_files) and not is_unlocked and not is_one_of_all

    def _add_guess(self, file: File) -> str | None:
        """A server that reports what the file holds, and those for the likeliest answer."""
        plan, types, lists = self._plan, self._types, file.partition == ALL
        insists = self._needs_secret(file) and not lists
        suffix = plan.image.suffix.lower() if file.way == IMAGE and not lists else ""
        likely = [x for x in types if suffix in types[x].suffixes and self._may_be_guessed(x)]
        kind = (self._locked if insists else [*likely, self._part["usual"]])[0]
        number = file.partition if isinstance(file.partition, int) else None
        table = self._table(file, number).telling(
            wanted=[kind] if insists else list(types),
            preferred=self._part["preferred"],
            may_choose=not (insists or lists),
        )
        name = plan.add(file.prefix + self._part["table"], table)
        may_be_wrapped = file.way == IMAGE and not file.is_raw
        question = what_in_host_file if may_be_wrapped else which_volumes
        plan.ask(name, question, file.way, expect=kind, insist=insists, survey=lists)
        if plan.surveys:
            return None
        inner = replace(file, server=name, partition=None)
        if not insists:
            return self._add_format(inner, kind, has_alternatives=not lists)
        return self._add_container(replace(inner, way=(*file.way, CHOSEN)), kind)

    def _may_be_guessed(self, kind: str) -> bool:
        each, choices = self._types[kind], self._choices
        lacks_branches = choices.branch and not each.key_of(Kind.BRANCH)
        lacks_salvage = choices.salvage and "salvage" not in each.keys
        return each.is_format and not (lacks_branches or lacks_salvage)

    def _is_interchangeable(self, kind: str) -> bool:
        """Whether the host needn't know if it is this format that runs, or another such."""
        each = self._types[kind]
        is_plain = each.cacheable and not (each.read_only or each.most_memory)
        return is_plain and self._may_be_guessed(kind)

    def _add_format(self, file: File, kind: str, has_alternatives: bool = False) -> str:
        plan, below, choices = self._plan, file.server, self._choices
        # Routes end at a cache, and those of a mount should reach the host if they can.
        ends_routes = any(not self._types[each].routes for each in file.containers)
        if not plan.surveys and (choices.disks or (choices.mounted and ends_routes)):
            buffer = self._part["buffer"]
            below = plan.add(file.prefix + buffer, parts.server(buffer, below))
        server = parts.server(kind, below)
        if has_alternatives and self._is_interchangeable(kind):
            others = [x for x in self._types if x != kind and self._is_interchangeable(x)]
            servers = {file.prefix + each: parts.server(each, below) for each in others}
            if plan.image != locations.DEMO_VOLUME:
                server = replace(server, alternatives=servers)
        return plan.add(file.prefix + kind, server)

    def _add_container(self, file: File, kind: str) -> str | None:
        if len(file.containers) >= MAX_CONTAINERS:
            raise refusal(f"{file.title} has containers nested more than {MAX_CONTAINERS} deep")
        plan, name, is_wrapper = self._plan, file.prefix + kind, kind == self._part["overlay"]
        if is_wrapper:
            name = unwrapping.add_wrapper(plan, name, file.server, file.way, [plan.image])
        else:
            name = plan.add(name, parts.server(kind, file.server))
        around = (*file.containers, kind)
        return self.add_contents(replace(file, server=name, containers=around, is_raw=is_wrapper))

    def _inside(self, file: File, volume: Volume) -> File:
        inner = replace(file, way=way_to(volume, file.way, file.partition == ALL))
        if not volume.partition:
            return inner
        table = self._table(file, volume.partition).telling(quiet=True)
        name = self._plan.add(file.prefix + self._part["table"], table)
        title = f"partition {volume.partition} of {file.title}"
        wish = ALL if self._plan.surveys else None
        return replace(inner, server=name, title=title, partition=wish, is_raw=False)

    def _add_volume(self, file: File, volume: Volume) -> str | None:
        kind = volume.type or self._part["usual"]
        if kind not in self._types:
            raise disbelief(f"no server of type {kind!r} fits")
        description = self._types[kind]
        # These are bytes that a VM has written to its disk. Nothing has declared them an image.
        is_disguised = kind == self._part["overlay"] and file.is_raw and not volume.partition
        if self._plan.surveys:
            if not (volume.foreign or is_disguised):
                self._add_nameplate(file, volume, kind)
            return None
        file = self._inside(file, volume)
        if volume.foreign:
            raise refusal(f"{file.title} is {foreign.describe(volume)}")
        if is_disguised:
            raise refusal(
                f"the raw disk in {file.title} holds no volume or partition table: it starts with"
                f" a {kind} header, which is not followed there"
            )
        if not description.is_format:
            return self._add_container(file, kind)
        if self._needs_secret(file):
            raise nothing_to_unlock(file.title)
        if file.partition:
            what = "no partitions" if file.partition == ALL else f"no partition {file.partition}"
            raise refusal(f"{file.title} has {what}: it has no partition table")
        if self._choices.salvage and "salvage" not in description.keys and not file.prefix:
            why = f"{file.title} is {description.formats[0].title}, which has no such mode"
            raise BaklavaError(f"--salvage: {why}{who_salvages()}")
        if self._choices.branch and not description.key_of(Kind.BRANCH) and not file.prefix:
            raise without_branches(f"{file.title} is {description.formats[0].title}, which")
        return self._add_format(file, kind)

    def _add_nameplate(self, file: File, volume: Volume, kind: str) -> None:
        """An unknown volume is tried as the usual format, since old floppies have no signature."""
        description, way = self._types[kind], way_to(volume, file.way, True)
        is_locked = kind in self._locked and not self._choices.key_files
        if is_locked or way in self._found.nameplates or way in self._found.failed:
            return
        if not description.is_format:
            self._add_container(self._inside(file, volume), kind)
            return
        name = self._add_format(self._inside(file, volume), kind)
        self._plan.owners[name] = way
        may_salvage = bool(volume.type) and "salvage" in description.keys
        arguments = {"tell_nameplate": True, "may_salvage": may_salvage, "quiet": not volume.type}
        self._plan.ask(name, which_nameplate, way, **arguments)

    @contextmanager
    def _sparing(self, number: int, way: Way) -> Iterator[None]:
        """A partition that can't be opened costs only itself."""
        plan, stack = self._plan, self._plan.stack
        before = dict(stack.servers), dict(stack.guesses), dict(plan.asked)
        try:
            yield
        except BaklavaError as error:
            if error.status == Status.CRASH:
                raise
            stack.servers, stack.guesses, plan.asked = before
            verdict = "is not looked into" if plan.surveys else "is left out"
            plan.remarks.append(f"partition {number} {verdict}: {error}")
        for name, server in stack.servers.items():
            if name not in before[0]:
                plan.owners = dict.fromkeys((name, *server.alternatives), way) | plan.owners

    def _objection(self, volume: Volume, way: Way) -> str | None:
        if way in self._found.failed:
            return f"{self._found.failed[way]} did not start"
        if volume.flaw or self._plan.surveys:
            return volume.flaw and printable(volume.flaw)
        if volume.foreign:
            return f"it is {foreign.describe(volume)}"
        return None if volume.type else "it holds no known format"

    def _add_partitions(self, file: File, volumes: Sequence[Volume]) -> str | None:
        plan = self._plan
        mounts: dict[str, str] = {}
        for number, volume in {each.partition or 0: each for each in volumes}.items():
            way, name = way_to(volume, file.way, True), f"p{number}"
            crowded = len(plan.stack.servers) > MAX_SERVERS - SERVERS_IN_RESERVE
            if crowded and plan.surveys:  # A later boot has room.
                break
            with self._sparing(number, way):
                if objection := self._objection(volume, way):
                    raise refusal(objection)
                if crowded or len(mounts) == MAX_BELOW:
                    raise refusal(f"{len(mounts)} others are open, which is all that fit")
                if top := self._add_volume(replace(file, prefix=f"{name}."), volume):
                    mounts[f"/{name}"] = top
        if plan.surveys:
            return None
        if not mounts:
            raise refusal(f"no partition of {file.title} opens")
        return plan.add(self._part["joint"], parts.server(self._part["joint"], mounts=mounts))
