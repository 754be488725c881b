import sys
from typing import Any

from typer.core import TyperCommand

from baklava.kit import driver


class Parser(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """They are all GCC's."""
        return []


def cc() -> None:
    """Compile and link C for the guest, as in: make CC="baklava cc"."""
    driver.become("cc", sys.argv[2:])
