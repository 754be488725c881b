from pathlib import Path
from typing import Annotated

import typer

from baklava.machine.questions import refused_of
from baklava.messages import say
from baklava.stack import load_stack, routes


def check(
    stack_file: Annotated[Path, typer.Argument(metavar="STACK", help="A stack file.")],
) -> None:
    """Validate a stack file, and draw its servers and where reads and writes will go."""
    from baklava.stack.picture import print_picture  # Only this command should wait for Rich.

    stack = load_stack(stack_file)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    print_picture(stack, refused_of(stack, routes.questions(stack)))
