"""What `get`, `put` and the other commands that start the proxy share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.appliance import start
from baklava.appliance.copying import KEEP
from baklava.commands.options import size_of
from baklava.machine import Accelerator, Settings

Image = Annotated[Path, Argument(metavar="IMAGE", help="An image file or a block device.")]
StackFile = Annotated[
    Path | None, Option("--stack", metavar="STACK", help="Use this stack, with IMAGE as its disk.")
]
NoXattrs = Annotated[bool, Option("--no-xattrs", help="Leave extended attributes out.")]
Owner = Annotated[
    str, Option(metavar=f"UID:GID|{KEEP}", help="Who owns the copies; by default as on the host.")
]
Timeout = Annotated[
    int, Option(metavar="SECONDS", min=1, max=3600, help="How long the VM may leave calls waiting.")
]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The guest's memory.")]


def settings_of(accel: Accelerator, memory: str | None) -> Settings:
    start.check_proxy()
    return Settings(accelerator=accel, memory=size_of("--memory", memory))
