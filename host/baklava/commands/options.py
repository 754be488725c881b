"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from baklava import host_files
from baklava.errors import BaklavaError
from baklava.machine import Accelerator
from baklava.sizes import MIB, parse_size
from baklava.stack.choices import ALL, Choices, branch_of

SERVER_FILE = "[SERVER=]FILE"
MAX_SCRIPT_SIZE = 8 * MIB

Images = Annotated[
    list[str] | None,
    Option(metavar=SERVER_FILE, help="A ramdisk's contents. FILE is never changed."),
]
Commands = Annotated[
    list[str] | None,
    Option("-c", metavar="COMMAND", help="Run this shell command, then shut down. Repeatable."),
]
Script = Annotated[
    Path | None, Option(metavar="FILE", help="Run FILE's shell commands, then shut down.")
]
Acceleration = Annotated[
    Accelerator, Option(help="auto uses KVM where it works, else software emulation.")
]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Show boot messages.")]

Command = Callable[..., None]


def _partition_of(text: str | None) -> int | str | None:
    if text is None or text == ALL:
        return text
    try:
        return int(text)
    except ValueError as error:
        raise BaklavaError(f"--partition: give a number or `{ALL}`, not {text!r}") from error


def _choices(
    partition: Annotated[
        str | None,
        Option(metavar="N|all", help="The partition to open, as in Linux; or all, as p1, p2, ..."),
    ] = None,
    key_file: Annotated[
        list[str] | None,
        Option(metavar=SERVER_FILE, help="A LUKS passphrase; without it, a prompt."),
    ] = None,
    time_zone: Annotated[
        str | None,
        Option(
            metavar="ZONE",
            help="Of times that record none, as Europe/Berlin; by default the host's.",
        ),
    ] = None,
    utc_offset: Annotated[
        str | None, Option(metavar="+HH:MM", help="A fixed offset, in place of a time zone.")
    ] = None,
    codepage: Annotated[
        int | None, Option(metavar="N", help="The character set of 8.3 names; by default 437.")
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Refuse every change.")] = False,
    salvage: Annotated[
        bool, Option("--salvage", help="Show all that is left of a damaged volume, read-only.")
    ] = False,
    transient: Annotated[
        bool, Option("--transient", help="Allow changes, and throw them away at the end.")
    ] = False,
    overlay: Annotated[
        Path | None,
        Option(metavar="FILE", help="Changes go to this qcow2 image, which is made if missing."),
    ] = None,
    backing: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FILE", help="Let a qcow2 image use this backing file. Repeatable."),
    ] = None,
    branch: Annotated[
        str | None,
        Option(metavar="NAME", help="A store's branch or snapshot, by default main; '*' for all."),
    ] = None,
) -> Choices:
    """Its parameters are the options about an image."""
    branch_of(Choices(branch=branch))  # An empty one must not pass for none.
    return Choices(
        partition=_partition_of(partition),
        key_files=tuple(key_file or ()),
        time_zone=time_zone,
        utc_offset=utc_offset,
        codepage=codepage,
        read_only=read_only or salvage,
        salvage=salvage,
        transient=transient,
        overlay=overlay,
        backing=tuple(backing or ()),
        branch=branch,
    )


def opens_image(*left_out: str) -> Callable[[Command], Command]:
    """Gives a command the options about an image, in the place of its parameter `choices`.

    `left_out` names those parameters of `_choices` that can mean nothing to the command."""
    options = dict(inspect.signature(_choices).parameters)
    for name in left_out:
        del options[name]

    def decorate(command: Command) -> Command:
        def with_options(*arguments: Any, **named: Any) -> None:
            given = {name: named.pop(name) for name in options if name in named}
            command(*arguments, choices=_choices(**given), **named)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (options.values() if own.name == "choices" else [own])
        ]
        update_wrapper(with_options, command)
        vars(with_options)["__signature__"] = inspect.Signature(parameters)
        return with_options

    return decorate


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
