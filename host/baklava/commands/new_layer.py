import json
import shlex
from importlib import resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from baklava import locations
from baklava.errors import BaklavaError
from baklava.messages import say


def new_layer(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Made if need be.")],
) -> None:
    """Write a working pass-through layer to start from, and a stack file that runs it."""
    # A JSON string is a TOML string too.
    program = json.dumps(f"./build/{folder.resolve().name}", ensure_ascii=False)
    templates = {
        "layer.cc": resources.files("baklava.kit") / "templates/layer.cc.in",
        "stack.toml": locations.STACK_PARTS / "new-layer.toml.in",
    }
    files = {folder / name: Template(each.read_text("utf-8")) for name, each in templates.items()}
    for path in files:
        if path.exists():
            raise BaklavaError(f"{path} exists already; nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for path, template in files.items():
        path.write_text(template.substitute(program=program), encoding="utf-8")
    say(f"wrote {' and '.join(map(str, files))}. Next:")
    say(f"  baklava build {shlex.quote(str(folder))}")
    stack = shlex.quote(str(folder / "stack.toml"))
    say(f"  baklava conform {stack}")
    say(f"  baklava bench --stack {stack} --quick --out report")
