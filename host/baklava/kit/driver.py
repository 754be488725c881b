"""`baklava cc` and `baklava c++`: the host's GCC, pointed at the kit that site_scons/kit.py fills.

GCC reads the arguments, and the kit's specs file tells it how to link. make starts this for every
file, so it imports little, and starts no other program if it can help it.
"""

import functools
import json
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from baklava.errors import BaklavaError
from baklava.locations import KIT

TOOLS = {"cc": "gcc", "c++": "g++"}

# They name the host's headers and libraries.
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_INCLUDE_OPTIONS = ("-I", "-isystem", "-idirafter")


@functools.cache
def recipe() -> Any:
    return json.loads((KIT / "kit.json").read_bytes())


def identify(compiler: str) -> str | None:
    """Differs between two compilers, and between two versions of one."""
    folders = [""] if "/" in compiler else os.get_exec_path()
    for path in (Path(folder, compiler) for folder in folders):
        if os.access(path, os.X_OK):
            return f"{path.resolve()} {path.stat().st_mtime}"
    return None


def _ask_for_headers() -> tuple[list[str], list[str]]:
    import subprocess

    from baklava import debian

    debian.require("kit")
    query = [debian.compiler("g++"), "-xc++", "-E", "-v", os.devnull]
    report = subprocess.run(query, capture_output=True, text=True, env=_cleared()).stderr
    folders = [os.path.normpath(line[1:]) for line in report.splitlines() if line.startswith(" /")]
    folders = [name for name in folders if Path(name).is_dir()]
    cxx = [name for name in folders if "c++" in name]
    return cxx, [name for name in folders if "/gcc" in name and name not in cxx]


def _prefix() -> str:
    return os.environ.get("CROSS_COMPILE", "x86_64-linux-gnu-")


@functools.cache
def _compiler_headers() -> tuple[list[str], list[str]]:
    """The folders of libstdc++ and of GCC itself. The kit has those of the GCC that built it."""
    known = recipe()["compiler"]
    is_known = identify(f"{_prefix()}g++") == known["identity"]
    if is_known and all(Path(folder).is_dir() for folder in known["own"]):
        return known["c++"], known["own"]
    return _ask_for_headers()


def _cleared() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SEARCH_PATHS}


def environment() -> dict[str, str]:
    """No option adds a folder of headers for C++ alone."""
    return _cleared() | {"CPLUS_INCLUDE_PATH": ":".join(_compiler_headers()[0])}


def _refuse_host_headers(arguments: Sequence[str]) -> None:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        for option in filter(word.startswith, _INCLUDE_OPTIONS):
            folder = word.removeprefix(option) or following
            if Path(folder, "gnu-versions.h").exists() or Path(folder, "gnu/stubs.h").exists():
                raise BaklavaError(f"{folder} has the headers of glibc, which the guest lacks")


def _library_folders(tool: str, arguments: Sequence[str]) -> list[Path]:
    if "-c" in arguments or (tool != "c++" and "-lstdc++" not in arguments):
        return [KIT / "lib"]
    from baklava.kit import libstdcxx

    return [KIT / "lib", libstdcxx.folder()]


def command(tool: str, arguments: Sequence[str], lean: bool = False) -> list[str]:
    """`lean` C++ is the project's own, which links no libstdc++.a. The headers reach each other
    with #include_next, so the order of folders matters."""
    _refuse_host_headers(arguments)
    first = [KIT / "glue"] if lean else [KIT / "hosted", KIT / "glue"]
    last = [KIT / "posix", KIT / "newlib", *_compiler_headers()[1], KIT / "include"]
    return [
        _prefix() + TOOLS[tool],
        *recipe()["always"],
        *(f"-specs={KIT}/lib/specs", f"-B{KIT}/lib/"),
        *(f"-L{folder}" for folder in _library_folders(tool, arguments)),
        *(f"-isystem{folder}" for folder in first),
        *(f"-idirafter{folder}" for folder in last),
        *arguments,
    ]


def become(tool: str, arguments: Sequence[str]) -> NoReturn:
    words = command(tool, arguments)
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(words[0], words, environment())
