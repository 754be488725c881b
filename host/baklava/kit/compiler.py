"""Compiles a folder of C and C++ against the kit, which site_scons/kit.py fills."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from baklava import debian, locations
from baklava.errors import BaklavaError, Status
from baklava.stack.description import parse_description

LANGUAGES = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
HEADERS = (".h", ".hh", ".hpp")
_DESCRIPTION = locations.KIT / "include/libfs/server/description.S"

# A server keeps to the general registers, so that a call to it never switches SSE state.
_SERVER_INCLUDE = re.compile(rb'#\s*include\s*["<]libfs/(layer|server)/')

# These would otherwise be warnings about a program that can't work.
_ERRORS = {"c": ["-Werror=implicit-function-declaration"], "c++": ["-Werror=return-type"]}


def _files(folder: Path) -> list[Path]:
    """All but what is hidden or in build/."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in inside
        if path.parts[0] != "build" and not any(part.startswith(".") for part in path.parts)
    )


def _include_flags(compiler: str, language: str) -> list[str]:
    """None of glibc's headers. libstdc++ reaches newlib with #include_next, so order matters."""
    query = [compiler, f"-x{language}", "-E", "-v", os.devnull]
    report = subprocess.run(query, capture_output=True, text=True).stderr
    own = [os.path.normpath(line[1:]) for line in report.splitlines() if line.startswith(" /")]
    own = [folder for folder in own if Path(folder).is_dir()]
    cxx = [folder for folder in own if "c++" in folder]
    builtin = [folder for folder in own if "/gcc" in folder and folder not in cxx]
    kit = locations.KIT
    folders = [kit / "glue", *cxx, kit / "posix", kit / "newlib", *builtin]
    return [f"-I{kit / 'include'}", *(f"-isystem{folder}" for folder in folders)]


def _run(command: Sequence[str | Path], failure: str, folder: Path | None = None) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL, cwd=folder).returncode != 0:
        raise BaklavaError(failure, Status.FAILURE)


def _describe(folder: Path, compiler: str, output: Path) -> list[Path]:
    """The object that carries the folder's description, if it has one."""
    description = folder / "server.toml"
    if not description.exists():
        return []
    parse_description(description.read_bytes(), str(description))
    command: list[str | Path] = [compiler, "-c", _DESCRIPTION, "-o", output]
    _run(command, f"{description} could not be put into the program", folder)
    return [output]


def build_folder(folder: Path) -> Path:
    """Gives the program. If building fails, an earlier one stays as it was."""
    if not folder.is_dir():
        raise BaklavaError(f"{folder}: {'Not a' if folder.exists() else 'No such'} folder")
    # Absolute, so that the compiler takes no name for an option or an @file.
    files = [folder.absolute() / path for path in _files(folder)]
    sources = [path for path in files if path.suffix in LANGUAGES]
    if not sources:
        raise BaklavaError(f"{folder} has no source files ({', '.join(LANGUAGES)})")
    recipe = json.loads((locations.KIT / "kit.json").read_text(encoding="utf-8"))
    is_server = any(
        _SERVER_INCLUDE.search(path.read_bytes())
        for path in files
        if path.suffix in (*LANGUAGES, *HEADERS)
    )
    debian.require("kit")
    commands = {}
    for language in sorted({LANGUAGES[source.suffix] for source in sources}):
        compiler = debian.compiler("gcc" if language == "c" else "g++")
        commands[language] = [compiler, *recipe[language], *_ERRORS[language]]
        commands[language] += recipe["no_floats"] if is_server else []
        commands[language] += [f"-iquote{folder.absolute()}", *_include_flags(compiler, language)]

    program = folder / "build" / folder.resolve().name
    program.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent.absolute()) as work:
        objects = [Path(work, f"{index}.o") for index in range(len(sources))]
        described = _describe(folder, compiler, Path(work, "description.o"))
        for source, output in zip(sources, objects, strict=True):
            command = commands[LANGUAGES[source.suffix]]
            _run([*command, "-c", source, "-o", output], f"{source} did not compile")
        libraries = locations.KIT / "lib"
        linked = Path(work, "program")
        link: list[str | Path] = [compiler, "-o", linked, *recipe["link"], *objects, *described]
        link += ["-L", libraries, "-T", libraries / "program.ld"]
        archives = [libraries / name for name in recipe["libraries"]]
        link += ["-Wl,--start-group", *archives, "-lgcc", "-Wl,--end-group"]
        _run(link, f"{folder} did not link")
        linked.replace(program)
    return program
