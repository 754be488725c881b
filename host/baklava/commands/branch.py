from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument
from typer.core import TyperCommand

from baklava.appliance.start import PATIENCE, Manner
from baklava.commands.copy_options import Memory, StackFile, Timeout, settings_of
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.commands.own_commands import ImageOrMount, obey
from baklava.machine import Accelerator
from baklava.stack import catalog, load_stack
from baklava.stack.choices import NO_CHOICES, Choices
from baklava.stack.keys import Kind
from baklava.stack.values import ALL_BRANCHES


class Parser(TyperCommand):
    """An option that is not the host's is one of the words."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)


def _usual_branch(image: Path, choices: Choices, stack_file: Path | None) -> str | None:
    """An image stands for the branch that `put` would change, unless another is mounted."""
    if image.is_dir():
        return None
    stack = stack_file and load_stack(stack_file, replace(choices, mounted=image))
    named = [each.value_of(Kind.BRANCH) for each in stack.servers.values()] if stack else []
    for description in catalog.types().values():
        named += [key.default for key in description.keys.values() if key.kind is Kind.BRANCH]
    return next((str(name) for name in named if name not in (None, ALL_BRANCHES)), None)


@opens_image()
def branch(
    image: ImageOrMount,
    words: Annotated[list[str], Argument(metavar="COMMAND...", help="One of those above.")],
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Manage a store's branches and snapshots, also while it is mounted.

    \b
    list [-l]                   One name a line
    fork FROM NAME              A writable copy; it takes --non-persistent or --volatile
    snapshot FROM NAME          A read-only copy
    create NAME                 An empty branch
    delete NAME
    diff OLD NEW                A, M or D, and the path, for each change
    restore OLD PATH            Brings PATH back into --branch, as it is in OLD
    rights NAME [APP=RIGHTS]    Of read, write, history and manage; or all, or none
    unversioned [PATH]          Keeps PATH out of versions; `versioned PATH` ends that
    """
    manner = Manner(image, verbose=verbose, patience=timeout)
    name = choices.branch or _usual_branch(image, choices, stack_file)
    options = ["--branch" if choices.branch else "--usual-branch", name] if name else []
    obey(["branch", *words], choices, stack_file, settings_of(accel, memory), manner, options)
