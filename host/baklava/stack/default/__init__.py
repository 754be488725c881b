"""The stack for an image that comes without a stack file.

The host never looks into the image. It guesses what is there, and the guest stops the boot with a
report if that is wrong. docs/internals/recognition.md says why.
"""

from baklava.stack.choices import NO_CHOICES, Choices
from baklava.stack.default.attempt import first_attempt
from baklava.stack.model import Stack


def default_stack(choices: Choices = NO_CHOICES) -> Stack:
    """A shell that may do anything to the given image or disk, or else to the demo volume."""
    return first_attempt(choices).stack()
