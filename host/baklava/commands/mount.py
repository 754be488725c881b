from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.appliance import start
from baklava.commands.options import (
    Acceleration,
    CodePage,
    KeyFiles,
    Partition,
    ReadOnly,
    TimeZone,
    UtcOffset,
    Verbose,
    size_of,
)
from baklava.machine import Accelerator, Settings
from baklava.messages import say
from baklava.stack import Choices, default_stack, load_stack


def mount(
    image: Annotated[
        Path, Argument(metavar="IMAGE", help="An image file or a block device.", readable=False)
    ],
    directory: Annotated[str, Argument(metavar="DIR", help="Where its files are to appear.")],
    partition: Partition = None,
    time_zone: TimeZone = None,
    utc_offset: UtcOffset = None,
    codepage: CodePage = None,
    key_file: KeyFiles = None,
    read_only: ReadOnly = False,
    stack_file: Annotated[
        Path | None,
        Option("--stack", metavar="STACK", help="Serve this stack, with IMAGE as its disk."),
    ] = None,
    foreground: Annotated[
        bool, Option("--foreground", help="Stay until DIR is unmounted; Ctrl-C unmounts.")
    ] = False,
    timeout: Annotated[
        int,
        Option(metavar="SECONDS", min=1, max=3600, help="How long the VM may leave calls waiting."),
    ] = 15,
    memory: Annotated[str | None, Option(metavar="SIZE", help="The guest's memory.")] = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Serve an image at DIR from an isolated VM. Returns when DIR is ready."""
    settings = Settings(accelerator=accel, memory=size_of("--memory", memory))
    choices = Choices(
        read_only=read_only,
        partition=partition,
        key_files=tuple(key_file or ()),
        time_zone=time_zone,
        utc_offset=utc_offset,
        codepage=codepage,
        mounted=image,
    )
    place = start.check_host(directory)
    stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    start.serve(stack, place, settings, foreground=foreground, verbose=verbose, patience=timeout)
