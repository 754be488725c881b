import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option
from typer.core import TyperCommand

from baklava.appliance import mount_options, start
from baklava.appliance.greeting import Greeting
from baklava.appliance.mount_options import MountOptions
from baklava.commands.copy_options import Memory, StackFile, Timeout
from baklava.commands.options import Acceleration, Verbose, opens_image, size_of
from baklava.errors import BaklavaError
from baklava.machine import Accelerator, Settings
from baklava.messages import say
from baklava.stack import Choices, default_stack, load_stack
from baklava.stack.choices import NO_CHOICES


class Parser(TyperCommand):
    """Takes `-o key_file=a` for `--key-file=a`, since fstab has no other place for an option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, _, _ = self.make_parser(ctx).parse_args(list(args))
        known = {name: each for each in self.params for name in each.opts}
        own, others = [], []
        for word in mount_options.split(given.get("options") or []):
            key, equals, value = word.partition("=")
            if (option := f"--{key.replace('_', '-')}") in known:
                if not equals and not getattr(known[option], "is_flag", False):
                    example = known[option].metavar or "VALUE"
                    raise BaklavaError(f"-o {key}: give it a value, as {key}={example}")
                own.append(option + equals + value)
            else:
                others.append(word)
        rest = super().parse_args(ctx, [*own, *args])
        ctx.params["options"] = others
        return rest


def _complete_words(ctx: Context, incomplete: str) -> list[str]:
    before = incomplete[: incomplete.rfind(",") + 1]
    own = (
        name[2:].replace("-", "_") + ("" if getattr(each, "is_flag", False) else "=")
        for each in ctx.command.params
        for name in each.opts
        if name.startswith("--") and not getattr(each, "hidden", False)
    )
    return [before + word for word in (*mount_options.OWN, *own)]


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
    stack_file: StackFile = None,
    options: Annotated[
        list[str] | None,
        Option(
            "-o",
            metavar="OPTIONS",
            help="With commas between: ro, noexec, allow_other; for a volume without owners"
            " uid=, gid=, umask=, fmask= and dmask=; or any option here, as key_file=FILE.",
            autocompletion=_complete_words,
        ),
    ] = None,
    foreground: Annotated[
        bool, Option("--foreground", help="Stay until DIR is unmounted; Ctrl-C unmounts.")
    ] = False,
    timeout: Timeout = start.PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
    fake: Annotated[bool, Option("--fake", help="Check the options, and mount nothing.")] = False,
) -> None:
    """Serve an image at DIR from an isolated VM. Returns when DIR is ready."""
    image, directory = _image_and_directory(places, stack_file is not None)
    asked = MountOptions.parse(options or [])
    settings = Settings(accelerator=accel, memory=size_of("--memory", memory))
    choices = replace(choices, mounted=image, read_only=choices.read_only or asked.read_only)
    place = start.check_host(directory)
    stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
    if not image and stack.disks:
        raise BaklavaError(f"--stack: give an IMAGE for [server.{next(iter(stack.disks))}]")
    for warning in (*stack.warnings, *asked.warnings):
        say(f"warning: {warning}")
    if asked.keys.get("uid", os.getuid()) != os.getuid() and "allow_other" not in asked.keys:
        say(f"warning: the user {asked.keys['uid']} can enter {directory} only with -o allow_other")
    if fake:
        return
    manner = start.Manner(
        source=Path(image or stack_file or "").resolve(),
        read_only=choices.read_only,
        mount_options=asked.keys,
        foreground=foreground,
        verbose=verbose,
        patience=timeout,
        greeting=Greeting.of(choices),
    )
    start.serve(stack, place, settings, manner)
