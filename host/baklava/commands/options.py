"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.machine import Accelerator
from baklava.sizes import MIB, parse_size

SERVER_FILE = "[SERVER=]FILE"
MAX_SCRIPT_SIZE = 8 * MIB

Images = Annotated[
    list[str] | None,
    Option(metavar=SERVER_FILE, help="A ramdisk's contents. FILE is never changed."),
]
Partition = Annotated[
    int | None,
    Option(metavar="N", help="The partition to open, of several that hold volumes; as in Linux."),
]
TimeZone = Annotated[
    str | None,
    Option(
        metavar="ZONE", help="Of times that record none, as Europe/Berlin; by default the host's."
    ),
]
UtcOffset = Annotated[
    str | None, Option(metavar="+HH:MM", help="A fixed offset, in place of a time zone.")
]
CodePage = Annotated[
    int | None, Option(metavar="N", help="The character set of 8.3 names; by default 437.")
]
Commands = Annotated[
    list[str] | None,
    Option("-c", metavar="COMMAND", help="Run this shell command, then shut down. Repeatable."),
]
Script = Annotated[
    Path | None, Option(metavar="FILE", help="Run FILE's shell commands, then shut down.")
]
KeyFiles = Annotated[
    list[str] | None, Option(metavar=SERVER_FILE, help="A LUKS passphrase; without it, a prompt.")
]
ReadOnly = Annotated[bool, Option("--read-only", help="Refuse every change.")]
Acceleration = Annotated[
    Accelerator, Option(help="auto uses KVM where it works, else software emulation.")
]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Show boot messages.")]


def size_of(option: str, text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except ValueError as error:
        raise BaklavaError(f"{option}: {error}") from error


def batch_of(commands: list[str] | None, script: Path | None) -> list[str] | None:
    if script is None:
        return commands or None
    if commands:
        raise BaklavaError("give -c or --script, not both")
    try:
        text = host_files.read_text(script, MAX_SCRIPT_SIZE)
    except ValueError as error:
        raise BaklavaError(f"--script: {error}") from error
    if "\0" in text:
        raise BaklavaError(f"--script: {script} holds NUL bytes; save it as UTF-8 text")
    return [text]
