from typing import Annotated

from typer import Argument, Option

from baklava.appliance.copying import KEEP, Order, owner_of
from baklava.appliance.start import PATIENCE, Manner, serve_image
from baklava.commands.copy_options import (
    Image,
    Memory,
    NoXattrs,
    Owner,
    StackFile,
    Timeout,
    settings_of,
)
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.machine import Accelerator
from baklava.stack.choices import NO_CHOICES, Choices


@opens_image()
def put(
    image: Image,
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="On the host. folder/. stands for its contents."),
    ],
    path: Annotated[str, Argument(metavar="PATH", help="A directory of the volume.")],
    parents: Annotated[bool, Option("-p", "--parents", help="Make PATH if it is missing.")] = False,
    owner: Owner = KEEP,
    remove_destination: Annotated[
        bool,
        Option("--remove-destination", help="Make room: remove a file before replacing it."),
    ] = False,
    no_xattrs: NoXattrs = False,
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Copy files into an image, as cp -a does."""
    order = Order(
        "put",
        sources,
        path,
        copies_extended=not no_xattrs,
        makes_parents=parents,
        removes_first=remove_destination,
        owner=owner_of(owner),
    )
    manner = Manner(image, verbose=verbose, patience=timeout)
    serve_image(order, choices, stack_file, settings_of(accel, memory), manner)
