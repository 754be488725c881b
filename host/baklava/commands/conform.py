import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from baklava.commands.options import SERVER_FILE, Images, opens_image
from baklava.errors import BaklavaError
from baklava.machine import Accelerator, Settings, Streams, passphrases, run_stack
from baklava.messages import say
from baklava.stack import Choices, load_stack
from baklava.stack.choices import NO_CHOICES
from baklava.stack.conformance import choose_app, choose_places, with_suite

SECONDS_A_SERVER = 60


@opens_image("read_only", "salvage", "transient", "overlay", "backing")
def conform(
    stack_file: Annotated[Path, Argument(metavar="STACK", help="A stack file.")],
    server: Annotated[
        list[str] | None,
        Option(metavar="NAME[:/PATH]", help="Test this server in place of the top. Repeatable."),
    ] = None,
    every: Annotated[bool, Option("--all", help="Test every server of the stack.")] = False,
    app: Annotated[
        str | None,
        Option(metavar="NAME", help="Take this app's root and rights; by default shell."),
    ] = None,
    image: Images = None,
    disk: Annotated[
        list[str] | None,
        Option(metavar=SERVER_FILE, help="A disk's image or device. FILE is never changed."),
    ] = None,
    choices: Choices = NO_CHOICES,
    kernel: Annotated[
        Path | None, Option(metavar="FOLDER", help="Boot the Pistachio in FOLDER.")
    ] = None,
    accel: Annotated[
        Accelerator, Option(help="auto uses KVM where it works, else software emulation.")
    ] = Accelerator.AUTO,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help=f"When to give up; by default {SECONDS_A_SERVER} a server."),
    ] = None,
    verbose: Annotated[
        bool, Option("-v", "--verbose", help="Show boot messages, and each case as it starts.")
    ] = False,
) -> None:
    """Check that the top of a stack keeps to the file interface. No image or disk is changed."""
    if timeout is not None and not 0 < timeout < math.inf:
        raise BaklavaError("--timeout: must be a number of seconds above zero")
    choices = replace(choices, images=tuple(image or ()), disks=tuple(disk or ()))
    stack = load_stack(stack_file, choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    for name, each in stack.disks.items():
        if not each.image:
            raise BaklavaError(f"[server.{name}] image: is missing; set it, or give --disk FILE")
    app = choose_app(stack, app)
    places = choose_places(stack, app, server or [], every)
    settings = Settings(
        kernel, accel, timeout=timeout or SECONDS_A_SERVER * len(places), snapshot=True
    )
    keys = passphrases.gather(stack, stdin=0)
    errors = sys.stderr.buffer
    streams = Streams(sys.stdout.buffer, errors, errors if verbose else None)
    outcome = run_stack(with_suite(stack, app, places), settings, streams, keys=keys)
    say(outcome.problem)
    raise typer.Exit(outcome.status)
