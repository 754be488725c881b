"""`baklava build`: compiles a folder of C and C++ as `baklava cc` would, and links it."""

import fcntl
import filecmp
import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from baklava import locations
from baklava.errors import BaklavaError, Status
from baklava.kit import driver
from baklava.kit.flags import for_compiling
from baklava.kit.objects import Object

LANGUAGES = {".c": "cc", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
HEADERS = (".h", ".hh", ".hpp")
_DESCRIPTION = locations.KIT / "include/libfs/server/description.S"

_SERVER_INCLUDE = re.compile(rb'#\s*include\s*["<]libfs/(layer|server|volume)/')


def _files(folder: Path) -> list[Path]:
    """The sources and headers, but for what is hidden or in build/."""
    code = (path for path in folder.rglob("*") if path.suffix in (*LANGUAGES, *HEADERS))
    inside = (path.relative_to(folder) for path in code if path.is_file())
    return sorted(
        path
        for path in inside
        if path.parts[0] != "build" and not any(part.startswith(".") for part in path.parts)
    )


def _run(tool: str, arguments: Sequence[str | Path], failure: str, cwd: Path | None = None) -> None:
    command = driver.command(tool, [str(word) for word in arguments])
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, cwd=cwd, env=driver.environment())
    if ended.returncode != 0:
        raise BaklavaError(failure, Status.FAILURE)


def _describe(folder: Path, output: Path) -> list[Path]:
    """The object that carries the folder's description, if it has one."""
    description = folder / "server.toml"
    if not description.exists():
        return []
    from baklava.stack.description import parse_description  # Here, so that others don't wait.

    parse_description(description.read_bytes(), str(description))
    failure = f"{description} could not be put into the program"
    _run("cc", ["-c", _DESCRIPTION, "-o", output], failure, folder)
    return [output]


def _objects(
    folder: Path, code: list[Path], is_server: bool, flags: Sequence[str], store: Path
) -> list[Object]:
    commands = {}
    for tool in driver.TOOLS:
        defaults = driver.recipe()["server" if is_server else "app"][tool]
        words = ["-c", *defaults, f"-iquote{folder}", *for_compiling(flags, tool)]
        commands[tool] = driver.command(tool, words, lean=is_server)
    # A new header can hide one that an object was made from.
    context = [path for path in code if path.suffix in HEADERS]
    context_and_files = context, [Path(flag[1:]).read_bytes() for flag in flags if flag[:1] == "@"]
    return [
        Object(store, path, commands[LANGUAGES[path.suffix]], context_and_files)
        for path in code
        if path.suffix in LANGUAGES
    ]


def _compile(objects: list[Object], store: Path) -> None:
    wanted = {each.path.stem for each in objects}
    for path in store.iterdir():
        if path.stem not in wanted:
            path.unlink()
    stale = [each for each in objects if not each.is_current()]
    stale.sort(key=lambda each: -each.source.stat().st_size)  # So that none is left to run alone.
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for each, compiled in zip(stale, pool.map(Object.make, stale), strict=True):
            if not compiled:
                raise BaklavaError(f"{each.source} did not compile", Status.FAILURE)
    finally:
        pool.shutdown(cancel_futures=True)


def build_folder(folder: Path, flags: Sequence[str] = ()) -> Path:
    """Gives the program. If building fails, an earlier one stays as it was."""
    if not folder.is_dir():
        raise BaklavaError(f"{folder}: {'Not a' if folder.exists() else 'No such'} folder")
    # Absolute, so that the compiler takes no name for an option or an @file.
    code = [folder.absolute() / path for path in _files(folder)]
    tools = {LANGUAGES[path.suffix] for path in code if path.suffix in LANGUAGES}
    if not tools:
        raise BaklavaError(f"{folder} has no source files ({', '.join(LANGUAGES)})")
    program = folder / "build" / folder.resolve().name
    store = program.parent.absolute() / ".objects"
    is_server = any(_SERVER_INCLUDE.search(path.read_bytes()) for path in code)
    objects = _objects(folder.absolute(), code, is_server, flags, store)

    store.mkdir(parents=True, exist_ok=True)
    lock = os.open(store, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _compile(objects, store)
        inputs = [*(each.path for each in objects), *_describe(folder, store / "description.o")]
        linked = store / "program"
        tool = "c++" if "c++" in tools and not is_server else "cc"
        _run(tool, ["-o", linked, *inputs, *flags], f"{folder} did not link")
        if not (program.exists() and filecmp.cmp(linked, program, shallow=False)):
            linked.replace(program)
        linked.unlink(missing_ok=True)
    finally:
        os.close(lock)
    return program
