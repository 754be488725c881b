from typing import Annotated

from typer import Argument, Option

from baklava.appliance import stop


def unmount(
    # Not a Path, which Typer would stat: the mount may be stuck.
    directory: Annotated[
        str, Argument(metavar="DIR|IMAGE", help="Where `mount` serves an image, or the image.")
    ],
    force: Annotated[
        bool, Option("--force", help="Even if it is busy; open files then give errors.")
    ] = False,
) -> None:
    """Flush and unmount DIR. Returns when the image is free."""
    stop.unmount(directory, force)
