from dataclasses import replace
from typing import Annotated

from typer import Argument

from baklava.appliance.copying import Order
from baklava.appliance.start import PATIENCE, Manner, serve_image
from baklava.commands.copy_options import (
    Image,
    Memory,
    NoXattrs,
    StackFile,
    Timeout,
    settings_of,
)
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.machine import Accelerator
from baklava.stack.choices import NO_CHOICES, Choices


@opens_image()
def get(
    image: Image,
    paths: Annotated[
        list[str],
        Argument(metavar="PATH...", help="In the volume. / and /dir/. stand for their contents."),
    ],
    folder: Annotated[str, Argument(metavar="FOLDER", help="On the host; made if it is missing.")],
    no_xattrs: NoXattrs = False,
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Copy files out of an image, as cp -a does. The image is only read."""
    order = Order("get", paths, folder, copies_extended=not no_xattrs, keeps_parts=choices.salvage)
    choices = replace(choices, read_only=True, transient=False)
    manner = Manner(image, verbose=verbose, patience=timeout)
    serve_image(order, choices, stack_file, settings_of(accel, memory), manner)
