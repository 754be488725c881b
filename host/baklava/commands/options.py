"""The options that `run` and `iso` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from baklava import host_files
from baklava.errors import BaklavaError

SERVER_FILE = "[SERVER=]FILE"

Images = Annotated[
    list[str] | None,
    Option(metavar=SERVER_FILE, help="A ramdisk's contents. FILE is never changed."),
]
Partition = Annotated[
    int | None,
    Option(metavar="N", help="The partition to open, of several with FAT or LUKS; as in Linux."),
]
Commands = Annotated[
    list[str] | None,
    Option("-c", metavar="COMMAND", help="Run this shell command, then shut down. Repeatable."),
]
Script = Annotated[
    Path | None, Option(metavar="FILE", help="Run FILE's shell commands, then shut down.")
]


def batch_of(commands: list[str] | None, script: Path | None) -> list[str] | None:
    if script is None:
        return commands or None
    if commands:
        raise BaklavaError("give -c or --script, not both")
    try:
        text = host_files.read_text(script)
    except ValueError as error:
        raise BaklavaError(f"--script: {error}") from error
    if "\0" in text:
        raise BaklavaError(f"--script: {script} holds NUL bytes; save it as UTF-8 text")
    return [text]
