"""The options that change a stack from the command line."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.stack.code_pages import check_code_page
from baklava.stack.model import Bus, Crypt, Disk, Fat, HostDisk, Partition, Stack
from baklava.stack.time_zones import check_time_zone
from baklava.stack.values import NAME, parse_utc_offset


@dataclass(frozen=True)
class Choices:
    images: Sequence[str] = ()  # Each is [SERVER=]FILE, as are the disks.
    disks: Sequence[str] = ()
    bus: Bus | None = None
    read_only: bool = False
    partition: int | None = None
    key_files: Sequence[str] = ()
    utc_offset: str | None = None
    time_zone: str | None = None
    codepage: int | None = None
    mounted: Path | None = None  # The image of `baklava mount`.


NO_CHOICES = Choices()


def _split(servers: Sequence[str], kind: str, option: str, value: str) -> tuple[str, str]:
    if not servers:
        raise BaklavaError(f"{option}: the stack has no {kind}")
    name, equals, file = value.partition("=")
    if equals and name in servers:
        return name, file
    if equals and NAME.fullmatch(name) and not Path(value).exists():
        raise BaklavaError(
            f"{option}: there is no {kind} '{name}'; choose from {', '.join(servers)},"
            f" or write ./{value} for a file of that name"
        )
    if len(servers) > 1:
        choices = " or ".join(f"{name}={value}" for name in servers)
        raise BaklavaError(f"{option}: the stack has several {kind}s; write {choices}")
    return servers[0], value


def _assign(
    servers: Sequence[str], kind: str, option: str, values: Sequence[str]
) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for value in values:
        name, file = _split(servers, kind, option, value)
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
    return _assign(list(stack.ramdisks), "ramdisk", option, values)


def _update(stack: Stack, names: Iterable[str], **keys: object) -> None:
    for name in names:
        stack.servers[name] = stack.servers[name].model_copy(update=keys)


def _check(option: str, test: Callable[[Path], None], path: Path) -> None:
    try:
        test(path)
    except ValueError as error:
        raise BaklavaError(f"{option}: {error}") from error


def _only(option: str, kind: str, names: Sequence[str], key: str) -> Sequence[str]:
    if not names:
        raise BaklavaError(f"{option}: the stack has no {kind}")
    if len(names) > 1:
        raise BaklavaError(f"{option}: the stack has several {kind}s; set `{key}` in its file")
    return names


def _put_on_host(stack: Stack, image: Path) -> None:
    """The image is the stack's one disk, or else takes the place of a ramdisk."""
    try:
        host_files.check_disk(image)
    except ValueError as error:
        raise BaklavaError(str(error)) from error
    disks = stack.of_type(Disk)
    names = list(disks or stack.ramdisks)
    if not disks and "disk" in names:
        names = ["disk"]
    if len(names) != 1:
        found = f"several: {', '.join(names)}" if names else "neither"
        raise BaklavaError(
            f"--stack: needs one disk, or else one ramdisk or [server.disk], to stand for {image};"
            f" it has {found}"
        )
    old = stack.servers[names[0]]
    kept = {key: value for key, value in old if key in HostDisk.model_fields}
    kept.update(type="disk", image=image)
    stack.servers[names[0]] = HostDisk.model_construct(**kept)


def _set_conventions(stack: Stack, choices: Choices) -> None:
    """What a volume doesn't record of itself: the zone of its times, and its code page."""
    if choices.utc_offset is not None and choices.time_zone is not None:
        raise BaklavaError("give --time-zone or --utc-offset, not both")
    parsers: dict[str, Callable[[Any], object]] = {
        "utc_offset": parse_utc_offset,
        "time_zone": check_time_zone,
        "codepage": check_code_page,
    }
    for key, parse in parsers.items():
        option = "--" + key.replace("_", "-")
        if (given := getattr(choices, key)) is None:
            continue
        if not stack.of_type(Fat):
            raise BaklavaError(f"{option}: the stack has no fat server")
        overruled = {} if key == "codepage" else dict.fromkeys(("utc_offset", "time_zone"))
        try:
            _update(stack, stack.of_type(Fat), **overruled | {key: parse(given)})
        except ValueError as error:
            raise BaklavaError(f"{option}: {error}") from error


def apply_choices(stack: Stack, choices: Choices) -> None:
    if choices.mounted:
        _put_on_host(stack, choices.mounted)
    _set_conventions(stack, choices)
    for name, image in assign_to_ramdisks(stack, "--image", choices.images).items():
        _check("--image", host_files.check_readable, image)
        _update(stack, [name], image=image, size=None)
    disks = list(stack.of_type(Disk))
    for name, image in _assign(disks, "disk", "--disk", choices.disks).items():
        _check("--disk", host_files.check_disk, image)
        _update(stack, [name], image=image)
    crypts = list(stack.of_type(Crypt))
    for name, file in _assign(crypts, "crypt server", "--key-file", choices.key_files).items():
        _update(stack, [name], key_file=file)
    if choices.bus:
        _update(stack, _only("--bus", "disk", disks, "bus"), bus=choices.bus)
    if choices.read_only:
        _update(stack, disks or stack.of_type(Fat), read_only=True)
    if choices.partition is not None:
        if choices.partition < 1:
            raise BaklavaError("--partition: partitions are numbered from 1")
        names = _only("--partition", "partition server", list(stack.of_type(Partition)), "number")
        _update(stack, names, number=choices.partition)
