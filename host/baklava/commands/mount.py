from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.appliance import start
from baklava.commands.options import Acceleration, Verbose, opens_image, size_of
from baklava.errors import BaklavaError
from baklava.machine import Accelerator, Settings
from baklava.messages import say
from baklava.stack import Choices, default_stack, load_stack
from baklava.stack.choices import NO_CHOICES


def _allows_others(options: list[str]) -> bool:
    words = {word for each in options for word in each.split(",") if word}
    if unknown := words - {"allow_other"}:
        raise BaklavaError(f"-o: there is no option '{min(unknown)}'; there is only allow_other")
    return bool(words)


def _image_and_directory(places: list[str], has_stack: bool) -> tuple[Path | None, str]:
    match places:
        case [image, directory]:
            return Path(image), directory
        case [directory] if has_stack:
            return None, directory
    raise BaklavaError("give IMAGE and DIR, or only DIR with a --stack that has no disk")


@opens_image()
def mount(
    places: Annotated[
        list[str],
        Argument(
            metavar="[IMAGE] DIR",
            help="An image file or a block device, and where its files are to appear.",
        ),
    ],
    choices: Choices = NO_CHOICES,
    stack_file: Annotated[
        Path | None,
        Option("--stack", metavar="STACK", help="Serve this stack, with IMAGE as its disk."),
    ] = None,
    options: Annotated[
        list[str] | None,
        Option("-o", metavar="OPTIONS", help="allow_other lets other users enter DIR."),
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
    image, directory = _image_and_directory(places, stack_file is not None)
    allow_other = _allows_others(options or [])
    settings = Settings(accelerator=accel, memory=size_of("--memory", memory))
    choices = replace(choices, mounted=image)
    place = start.check_host(directory)
    stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
    if not image and stack.disks:
        raise BaklavaError(f"--stack: give an IMAGE for [server.{next(iter(stack.disks))}]")
    for warning in stack.warnings:
        say(f"warning: {warning}")
    manner = start.Manner(
        source=Path(image or stack_file or "").resolve(),
        read_only=choices.read_only,
        allow_other=allow_other,
        foreground=foreground,
        verbose=verbose,
        patience=timeout,
    )
    start.serve(stack, place, settings, manner)
