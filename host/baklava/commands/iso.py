import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.commands.options import Commands, Images, Partition, Script, batch_of
from baklava.errors import BaklavaError
from baklava.machine import saving
from baklava.machine.iso import Iso
from baklava.machine.memory import copy_sparsely
from baklava.messages import say
from baklava.stack import Choices, default_stack, load_stack
from baklava.stack.model import Disk


def iso(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The image to write.")],
    stack_file: Annotated[
        Path | None,
        Argument(metavar="STACK", help="A stack file; by default the demo volume in a ramdisk."),
    ] = None,
    image: Images = None,
    partition: Partition = None,
    commands: Commands = None,
    script: Script = None,
) -> None:
    """Make a GRUB image that boots from CD or USB, on BIOS and UEFI."""
    choices = Choices(images=tuple(image or ()), partition=partition)
    stack = load_stack(stack_file, choices) if stack_file else default_stack(choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    disks = stack.of_type(Disk)
    images = [server.image for server in (stack.ramdisks | disks).values()]
    for source in stack_file, script, *images:
        if source and source.exists() and output.exists() and output.samefile(source):
            raise BaklavaError(f"-o: {output} is one of the stack's own files")
    saving.check_destinations({"image": output}, "-o")
    contents = Iso(stack, batch_of(commands, script), framed=False, terminal=True)
    with contents.build() as built:

        def write(target: int) -> None:
            size = os.fstat(built).st_size
            os.ftruncate(target, size)
            copy_sparsely(built, 0, size, target, 0)

        saving.save(output, write, "-o")
    for name, disk in disks.items():
        verb = "reads" if disk.read_only else "writes to"
        say(f"on a PC, [server.{name}] {verb} that PC's {disk.bus} disk {disk.index}")
