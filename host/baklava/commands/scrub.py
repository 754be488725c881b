from baklava.appliance.start import PATIENCE, Manner
from baklava.commands.copy_options import Memory, StackFile, Timeout, settings_of
from baklava.commands.options import Acceleration, Verbose, opens_image
from baklava.commands.own_commands import ImageOrMount, obey
from baklava.machine import Accelerator
from baklava.stack.choices import NO_CHOICES, Choices


@opens_image("branch")
def scrub(
    image: ImageOrMount,
    choices: Choices = NO_CHOICES,
    stack_file: StackFile = None,
    timeout: Timeout = PATIENCE,
    memory: Memory = None,
    accel: Acceleration = Accelerator.AUTO,
    verbose: Verbose = False,
) -> None:
    """Check all of a store's metadata, and name each fault. It is only read."""
    manner = Manner(image, verbose=verbose, patience=timeout)
    obey(["scrub"], choices, stack_file, settings_of(accel, memory), manner)
