import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from baklava.commands.options import SERVER_FILE, Images, opens_image
from baklava.cuts.rounds import run_rounds
from baklava.cuts.stacks import Subject
from baklava.cuts.trials import run_trial
from baklava.errors import BaklavaError
from baklava.machine import Accelerator, Settings, Streams, passphrases, run_stack
from baklava.messages import quoted, say
from baklava.stack import Choices, load_stack
from baklava.stack.choices import NO_CHOICES
from baklava.stack.conformance import choose_app, choose_places, choose_tree, with_suite

SECONDS_A_SERVER = 60
SECONDS_OF_CUTS = 60
SECONDS_A_TRIAL = 300


def _command_without(*options: str) -> str:
    """This command, less those options and their values."""
    words = iter(sys.argv[1:])
    kept = ["baklava"]
    for word in words:
        if word in options:
            next(words, None)
        elif word.partition("=")[0] not in options:
            kept.append(quoted(word))
    return " ".join(kept)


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
    cuts: Annotated[
        bool, Option("--cuts", help="Put it through power cuts and kills, in place of the suite.")
    ] = False,
    seconds: Annotated[
        int | None,
        Option(metavar="N", min=0, help=f"How long --cuts goes on; by default {SECONDS_OF_CUTS}."),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, max=1 << 62, help="Where --cuts starts; by default 1."),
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
    if not cuts and (seconds is not None or seed is not None):
        raise BaklavaError("--seconds and --seed need --cuts")
    if cuts and kernel:
        raise BaklavaError("--cuts does not go with --kernel: only the native one restarts servers")
    if cuts and accel is Accelerator.KVM:
        raise BaklavaError("--cuts does not go with --accel kvm, under which no run would repeat")
    if cuts and every:
        raise BaklavaError("--cuts does not go with --all: it tests all servers beneath the top")
    choices = replace(choices, images=tuple(image or ()), disks=tuple(disk or ()))
    stack = load_stack(stack_file, choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    for name, each in stack.disks.items():
        if not each.image:
            raise BaklavaError(f"[server.{name}] image: is missing; set it, or give --disk FILE")
    app = choose_app(stack, app)
    places = choose_places(stack, app, server or [], every)
    if cuts:
        subject = Subject(stack, app, choose_tree(stack, places))
        keys = {} if subject.obstacle else passphrases.gather(stack, stdin=0)
        settings = Settings(timeout=timeout or SECONDS_A_TRIAL)
        run = partial(run_trial, settings=settings, keys=keys, verbose=verbose)
        seconds = SECONDS_OF_CUTS if seconds is None else seconds
        again = _command_without("--seed", "--seconds")
        raise typer.Exit(run_rounds(subject, run, 1 if seed is None else seed, seconds, again))
    settings = Settings(
        kernel, accel, timeout=timeout or SECONDS_A_SERVER * len(places), snapshot=True
    )
    keys = passphrases.gather(stack, stdin=0)
    errors = sys.stderr.buffer
    streams = Streams(sys.stdout.buffer, errors, errors if verbose else None)
    outcome = run_stack(with_suite(stack, app, places), settings, streams, keys=keys)
    say(outcome.problem)
    raise typer.Exit(outcome.status)
