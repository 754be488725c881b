"""The [SERVER=]FILE values of --image and --save."""

from collections.abc import Sequence
from pathlib import Path

from baklava.errors import BaklavaError
from baklava.stack.model import Stack
from baklava.stack.values import NAME


def _split(stack: Stack, option: str, value: str) -> tuple[str, str]:
    ramdisks = list(stack.ramdisks)
    if not ramdisks:
        raise BaklavaError(f"{option}: the stack has no ramdisk")
    name, equals, file = value.partition("=")
    if equals and name in ramdisks:
        return name, file
    if equals and NAME.fullmatch(name) and not Path(value).exists():
        raise BaklavaError(
            f"{option}: there is no ramdisk '{name}'; choose from {', '.join(ramdisks)},"
            f" or write ./{value} for a file of that name"
        )
    if len(ramdisks) > 1:
        choices = " or ".join(f"{name}={value}" for name in ramdisks)
        raise BaklavaError(f"{option}: the stack has several ramdisks; write {choices}")
    return ramdisks[0], value


def assign_to_ramdisks(stack: Stack, option: str, values: Sequence[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for value in values:
        name, file = _split(stack, option, value)
        if not file:
            raise BaklavaError(f"{option}: '{value}' names no file")
        if file.endswith("/"):
            raise BaklavaError(f"{option}: {file} names a directory")
        if name in files:
            raise BaklavaError(f"{option} is given twice for '{name}'")
        # The shell leaves a tilde alone after "SERVER=".
        files[name] = Path(file).expanduser() if file.startswith("~/") else Path(file)
    return files
