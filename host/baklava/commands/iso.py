import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baklava.commands.options import Commands, Images, Script, batch_of, opens_image
from baklava.errors import BaklavaError
from baklava.machine import saving
from baklava.machine.iso import Iso
from baklava.machine.memory import copy_sparsely
from baklava.machine.run import settle
from baklava.messages import say
from baklava.stack import Choices, default_stack, load_stack, parse_stack
from baklava.stack.choices import NO_CHOICES


# The image holds no passphrase, and its ramdisks forget every change as it is.
@opens_image("key_file", "transient", "overlay")
def iso(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The image to write.")],
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[STACK | SUITE...]",
            help="A stack file; by default the demo volume in a ramdisk. With --bench, suites.",
        ),
    ] = None,
    image: Images = None,
    choices: Choices = NO_CHOICES,
    commands: Commands = None,
    script: Script = None,
    bench: Annotated[
        bool, Option("--bench", help="Run the suites, by default all, and print cycle counts.")
    ] = False,
    quick: Annotated[
        bool, Option("--quick", help="With --bench: five sizes and fewer samples.")
    ] = False,
) -> None:
    """Make a GRUB image that boots from CD or USB, on BIOS and UEFI."""
    choices = replace(choices, images=tuple(image or ()))
    stack_file = Path(names[0]) if names and not bench else None
    if bench:
        if choices != NO_CHOICES or commands or script:
            raise BaklavaError("--bench brings its own stack, and takes only suites and --quick")
        from baklava import project  # Here, so that others don't wait.

        suites_as_stack = project.declared("baklava.stacks")["bench"].load()
        stack = parse_stack(suites_as_stack(names or [], quick))
    elif quick or len(names or []) > 1:
        raise BaklavaError("without --bench, iso takes one stack file and no --quick")
    elif stack_file:
        stack = load_stack(stack_file, choices)
    else:  # The image will boot with no host to revise a guess.
        choices = replace(choices, opens_media=True)
        stack = settle(default_stack(choices)) if image else default_stack(choices)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    for source in stack_file, script, *stack.key_files.values(), *saving.images_of(stack):
        if source and source.exists() and output.exists() and output.samefile(source):
            raise BaklavaError(f"-o: {output} is one of the stack's own files")
    saving.check_destinations({"image": output}, "-o")
    stack = stack.with_growth(has_host=False)
    contents = Iso(stack, batch_of(commands, script), framed=False, terminal=True)
    with contents.build() as built:

        def write(target: int) -> None:
            size = os.fstat(built).st_size
            os.ftruncate(target, size)
            copy_sparsely(built, 0, size, target, 0)

        carried = [stack_file, script, *(ramdisk.image for ramdisk in stack.ramdisks.values())]
        saving.save(output, write, "-o", filter(None, carried))
    for name in stack.key_files:
        say(f"the image holds no passphrase; [server.{name}] asks for it at boot")
    for name, disk in stack.disks.items():
        verb = "reads" if disk.read_only else "writes to"
        say(f"on a PC, [server.{name}] {verb} that PC's {disk.bus} disk {disk.index}")
