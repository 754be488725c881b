from pathlib import Path
from typing import Annotated

import typer

from baklava.kit.compiler import build_folder
from baklava.messages import say


def build(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="C and C++ source files.")],
) -> None:
    """Build a layer or an app of your own, to FOLDER/build/NAME."""
    say(f"built {build_folder(folder)}")
