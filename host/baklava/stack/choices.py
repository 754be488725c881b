"""The options that change a stack from the command line."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.stack import catalog, parts
from baklava.stack.keys import Key, Kind, parse_value
from baklava.stack.model import Bus, Stack
from baklava.stack.problems import one_of
from baklava.stack.values import NAME

ALL = "all"  # In place of a partition's number.


@dataclass(frozen=True)
class Choices:
    images: Sequence[str] = ()  # Each is [SERVER=]FILE, as are the disks.
    disks: Sequence[str] = ()
    bus: Bus | None = None
    read_only: bool = False
    partition: int | str | None = None
    key_files: Sequence[str] = ()
    utc_offset: str | None = None
    time_zone: str | None = None
    codepage: int | None = None
    mounted: Path | None = None  # The image of a command whose proxy reads and writes it.
    salvage: bool = False
    transient: bool = False
    overlay: Path | None = None
    backing: Sequence[str] = ()  # Each is [NAME=]FILE.
    branch: str | None = None
    opens_media: bool = False  # The default stack's shell can open further disks.
    attached: Sequence[str] = ()  # Such disks. Each is [BUS=]FILE.
    operates: bool = False  # The stack is only for the commands of its format with branches.

    @property
    def covers(self) -> bool:
        """Whether an overlay goes on the image."""
        return bool(self.overlay) or (self.transient and not self.read_only)


NO_CHOICES = Choices()


def _noun(kind: Kind) -> str:
    """What users call a server that has such a key."""
    names = catalog.types_that(lambda description: description.key_of(kind))
    is_noun = kind in (Kind.LOADED_FILE, Kind.ATTACHED_FILE, Kind.BRANCH)
    return names if is_noun else f"{names} server"


def _some(stack: Stack, kind: Kind, option: str) -> list[str]:
    if not stack.having(kind):
        raise BaklavaError(f"{option}: the stack has no {_noun(kind)}")
    return list(stack.having(kind))


def _split(stack: Stack, kind: Kind, option: str, value: str) -> tuple[str, str]:
    servers = _some(stack, kind, option)
    name, equals, file = value.partition("=")
    if equals and name in servers:
        return name, file
    if equals and NAME.fullmatch(name) and not Path(value).exists():
        raise BaklavaError(
            f"{option}: there is no {_noun(kind)} '{name}'; choose from {', '.join(servers)},"
            f" or write ./{value} for a file of that name"
        )
    if len(servers) > 1:
        choices = " or ".join(f"{name}={value}" for name in servers)
        raise BaklavaError(f"{option}: the stack has several {_noun(kind)}s; write {choices}")
    return servers[0], value


def _assign(stack: Stack, kind: Kind, option: str, values: Sequence[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for value in values:
        name, file = _split(stack, kind, option, value)
        if not file:
            raise BaklavaError(f"{option}: '{value}' names no file")
        if file.endswith("/"):
            raise BaklavaError(f"{option}: {file} names a directory")
        if name in files:
            raise BaklavaError(f"{option} is given twice for '{name}'")
        # The shell leaves a tilde alone after "SERVER=".
        files[name] = Path(file).expanduser() if file.startswith("~/") else Path(file)
    return files


def assign_to_ramdisks(stack: Stack, option: str, values: Sequence[str]) -> dict[str, Path]:
    return _assign(stack, Kind.LOADED_FILE, option, values)


def _update(stack: Stack, names: Iterable[str], keys: Mapping[str, object]) -> None:
    for name in names:
        stack.servers[name] = stack.servers[name].with_keys(keys)


def _check(option: str, test: Callable[[Path], None], path: Path) -> None:
    try:
        test(path)
    except ValueError as error:
        raise BaklavaError(f"{option}: {error}") from error


def _only(stack: Stack, kind: Kind, option: str, key: str | None = None) -> list[str]:
    names = _some(stack, kind, option)
    if len(names) > 1:
        key = key or stack.servers[names[0]].description.key_of(kind)
        raise BaklavaError(
            f"{option}: the stack has several {_noun(kind)}s; set `{key}` in its file"
        )
    return names


def image_server(stack: Stack, option: str, image: str) -> str:
    """The image is the stack's one disk, or else a ramdisk."""
    names, usual = list(stack.disks or stack.ramdisks), parts.bottom_name()
    if not stack.disks and usual in names:
        names = [usual]
    if len(names) != 1:
        found = f"several: {', '.join(names)}" if names else "neither"
        raise BaklavaError(
            f"{option}: needs one disk, or else one ramdisk or [server.{usual}], to stand for"
            f" {image}; it has {found}"
        )
    return names[0]


def _put_on_host(stack: Stack, image: Path) -> None:
    try:
        host_files.check_disk(image)
    except ValueError as error:
        raise BaklavaError(str(error)) from error
    name = image_server(stack, "--stack", str(image))
    stack.servers[name] = parts.on_host(stack.servers[name], image)


def conventions(choices: Choices) -> dict[str, dict[str, object]]:
    """What a volume doesn't record of itself, by option: the zone of its times, its code page."""
    if choices.utc_offset is not None and choices.time_zone is not None:
        raise BaklavaError("give --time-zone or --utc-offset, not both")
    found: dict[str, dict[str, object]] = {}
    for option, kind, given, overruled in (
        ("--utc-offset", Kind.UTC_OFFSET, choices.utc_offset, [Kind.TIME_ZONE]),
        ("--time-zone", Kind.TIME_ZONE, choices.time_zone, [Kind.UTC_OFFSET]),
        ("--codepage", Kind.CODE_PAGE, choices.codepage, []),
    ):
        try:
            if given is not None:
                found[option] = {kind: parse_value(Key(kind), given), **dict.fromkeys(overruled)}
        except ValueError as error:
            raise BaklavaError(f"{option}: {error}") from error
    return found


def who_salvages() -> str:
    """The end of a refusal."""
    able = catalog.types_that(lambda description: "salvage" in description.keys)
    return f"; it is for {able}" if able else ""


def branch_of(choices: Choices) -> dict[str, object]:
    """The key to set, if any."""
    try:
        key = Key(Kind.BRANCH)
        return {} if choices.branch is None else {key.kind: parse_value(key, choices.branch)}
    except ValueError as error:
        raise BaklavaError(f"--branch: {error}") from error


def without_branches(what: str) -> BaklavaError:
    return BaklavaError(f"{what} has no branches; only a {_noun(Kind.BRANCH)} has")


def _salvage(stack: Stack) -> None:
    able = [name for name, each in stack.formats.items() if "salvage" in each.description.keys]
    if not able:
        types = one_of({each.type: 0 for each in stack.formats.values()}) or "this stack"
        raise BaklavaError(f"--salvage: {types} has no such mode{who_salvages()}")
    _update(stack, able, {"salvage": True})


def apply_choices(stack: Stack, choices: Choices) -> None:
    if choices.partition == ALL:
        raise BaklavaError("--partition all takes no stack file; there a view joins partitions")
    if choices.backing and not choices.overlay:
        raise BaklavaError("--backing takes no stack file; there `on` names an image's backing")
    if choices.mounted:
        _put_on_host(stack, choices.mounted)
    for option, keys in conventions(choices).items():
        _update(stack, _some(stack, Kind(next(iter(keys))), option), keys)
    for name, image in assign_to_ramdisks(stack, "--image", choices.images).items():
        _check("--image", host_files.check_readable, image)
        _update(stack, [name], {Kind.LOADED_FILE: image, "size": None})
    for name, image in _assign(stack, Kind.ATTACHED_FILE, "--disk", choices.disks).items():
        _check("--disk", host_files.check_disk, image)
        _update(stack, [name], {Kind.ATTACHED_FILE: image})
    for name, file in _assign(stack, Kind.SECRET, "--key-file", choices.key_files).items():
        _update(stack, [name], {Kind.SECRET: file})
    if choices.bus:
        _update(stack, _only(stack, Kind.ATTACHED_FILE, "--bus", "bus"), {"bus": str(choices.bus)})
    if choices.read_only:
        for name in stack.disks or stack.formats:
            _update(stack, [name], {"read_only": True})
            if not stack.servers[name].read_only:
                raise BaklavaError(f"--read-only: [server.{name}] has no key `read_only`")
    if choices.salvage:
        _salvage(stack)
    if choices.branch is not None and not choices.operates:
        _update(stack, _only(stack, Kind.BRANCH, "--branch"), branch_of(choices))
    if isinstance(choices.partition, int):
        if choices.partition < 1:
            raise BaklavaError("--partition: partitions are numbered from 1")
        names = _only(stack, Kind.PARTITION_NUMBER, "--partition")
        _update(stack, names, {Kind.PARTITION_NUMBER: choices.partition})
