"""Stack files: their model, their refusals and their picture."""

from baklava.stack.choices import Choices
from baklava.stack.default import default_stack
from baklava.stack.load import load_stack, parse_stack
from baklava.stack.model import Stack

__all__ = ["Choices", "Stack", "default_stack", "load_stack", "parse_stack"]
