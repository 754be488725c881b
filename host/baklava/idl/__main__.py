"""python -m baklava.idl [-I FOLDER] -o FOLDER FILE...: writes NAME.h for each NAME.idl."""

import argparse
import sys
from pathlib import Path

from .analysis import analyse
from .cpp import render
from .model import IdlError


def main() -> int:
    parser = argparse.ArgumentParser(prog="baklava.idl", description="Compile IDL files to C++.")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", dest="output", required=True, type=Path, metavar="FOLDER")
    parser.add_argument(
        "-I", dest="search", action="append", default=[], type=Path, metavar="FOLDER"
    )
    options = parser.parse_args()
    try:
        units = analyse(options.files, options.search)
        options.output.mkdir(parents=True, exist_ok=True)
        for unit in units:
            (options.output / f"{unit.path.stem}.h").write_text(render(unit), encoding="utf-8")
    except (IdlError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
