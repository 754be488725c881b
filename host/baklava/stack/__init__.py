"""Stack files: their model, their refusals and their picture."""

from baklava.stack.load import default_stack, load_stack, parse_stack
from baklava.stack.model import Stack

__all__ = ["Stack", "default_stack", "load_stack", "parse_stack"]
