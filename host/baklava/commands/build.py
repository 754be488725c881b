from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from baklava.kit.compiler import build_folder
from baklava.kit.flags import joined
from baklava.messages import say


class Parser(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """FOLDER is the first word that is neither a flag nor a flag's value."""
        if {"-h", "--help"}.isdisjoint(args):
            groups = joined(args)
            folder = next(([each] for each in groups if not each[0].startswith("-")), [])
            if folder:
                groups.remove(folder[0])
            args = ["--", *(word for group in folder + groups for word in group)] if folder else []
        return super().parse_args(ctx, args)


def build(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="C and C++ source files.")],
    flags: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FLAG]...", help="For GCC, such as -DNAME, -I DIR, -O3 or -lz."),
    ] = None,
) -> None:
    """Build a layer or an app of your own, to FOLDER/build/NAME."""
    say(f"built {build_folder(folder, flags or [])}")
