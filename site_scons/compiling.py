"""Turns sources into objects, each by itself, so that its private names really are private.

Most of a C++ source's compile time would go to its headers, so the standard ones are precompiled,
together with the first of COSTLY_HEADERS that the source includes anyway. All that is compiled with
one set of flags shares a folder under build/objects, with one object for each source however many
programs link it.
"""

import functools
import hashlib
import re
import subprocess
from pathlib import Path
from typing import Any

from SCons.Action import Action
from SCons.Scanner import ScannerBase
from SCons.Tool import CScanner

TOP = Path(__file__).resolve().parent.parent
STANDARD_HEADERS = "site_scons/precompiled.h"
# Precompiling one takes as long as it saves for about eight sources.
COSTLY_HEADERS = (
    "tests/volume/harness/mounted.h",
    "doctest/doctest.h",
    "host/proxy/machine/gateway.h",
    "libfs/client/handle.h",
    "servers/ext/store.h",
    "libfs/volume/format.h",
)
INCLUDE = re.compile(r'^#include ["<](.*)[">]', re.MULTILINE)

CXX_FLAGS = "$CXXFLAGS $CCFLAGS $_CPPDEFFLAGS $_CPPINCFLAGS"
# Not $CPPFLAGS, which only adds to the end of the search path.
HEADER_FLAGS = "$CC $CXX $CFLAGS $CXXFLAGS $CCFLAGS $_CPPDEFFLAGS $CPPPATH"

_headers: dict[str, tuple[Any, Any]] = {}
_objects: dict[str, Any] = {}


@functools.cache
def _includes(name: str) -> list[str]:
    file = TOP / name
    return INCLUDE.findall(file.read_text(encoding="utf-8")) if file.is_file() else []


def _reached(name: str, found: set[str]) -> set[str]:
    """What a file includes, also by way of headers that are named from the top of the tree."""
    for header in set(_includes(name)) - found:
        found.add(header)
        _reached(header, found)
    return found


@functools.cache
def _ask(query: tuple[str, ...], search_path: str) -> list[str]:
    rule = subprocess.check_output(query, cwd=TOP, env={"PATH": search_path}, text=True)
    return re.findall(r"[^\s\\]+", rule)[1:]


def _standard_headers(node: Any, env: Any, path: Any) -> list[Any]:
    """Asks the compiler, as SCons can't follow the standard headers into the C library's."""
    header = env.File(f"#{STANDARD_HEADERS}")
    query = env.subst_list(f"$CXX -xc++ -M {CXX_FLAGS} $SOURCE", target=header, source=header)[0]
    return [env.Dir("#").File(name) for name in _ask(tuple(map(str, query)), env["ENV"]["PATH"])]


def _write(target: list[Any], source: list[Any], env: Any) -> None:
    Path(target[0].abspath).write_text(source[0].read(), encoding="utf-8")


def _precompile(env: Any, folder: str, costly: list[str]) -> tuple[Any, Any]:
    """The header to include, and its compiled form, which GCC and clang look for beside it."""
    name = "-".join([f"{folder}/precompiled", *(Path(each).stem for each in costly)]) + ".h"
    if name not in _headers:
        text = "".join(f'#include "{each}"\n' for each in [STANDARD_HEADERS, *costly])
        # clang knows a header by its absolute path, so in a copy of the checkout it would read
        # ours a second time.
        if env.get("PRECOMPILING") and any((TOP / each).is_file() for each in costly):
            text += f'static_assert(true, "{hashlib.sha256(bytes(TOP)).hexdigest()[:8]}");\n'
        header = env.Command(name, env.Value(text), Action(_write, None))[0]
        command = f"$CXX -o $TARGET -c -xc++-header $PRECOMPILING {CXX_FLAGS} $SOURCE"
        if any(each.startswith("servers/") for each in costly):  # It may include a package's.
            command += " $CPPFLAGS"
        compiled = env.Command(
            f"{name}.gch",
            header,
            Action(command, "$CXXCOMSTR"),
            source_scanner=CScanner,
            target_scanner=ScannerBase(_standard_headers),
        )
        _headers[name] = header, compiled
    return _headers[name]


def _object(env: Any, folder: str, header_folder: str, source: Any) -> Any:
    target = f"{folder}/{source.path}.o"
    if target not in _objects:
        if source.suffix == ".cc":
            reached = _reached(source.path, set())
            costly = [header for header in COSTLY_HEADERS if header in reached]
            header, compiled = _precompile(env, header_folder, costly[:1])
            flags = [*env["CXXFLAGS"], "-Winvalid-pch", "-include", header.path]
            _objects[target] = env.Object(target, source, CXXFLAGS=flags)[0]
            env.Depends(_objects[target], compiled)
        else:
            _objects[target] = env.Object(target, source)[0]
    return _objects[target]


def _folder(env: Any, flags: str) -> str:
    return f"#build/objects/{hashlib.sha256(env.subst(flags).encode()).hexdigest()[:8]}"


def files(env: Any, sources: Any) -> list[Any]:
    nodes = env.arg2nodes(env.Flatten([sources]), env.fs.File)
    return [node if node.has_builder() else node.srcnode() for node in nodes]


def objects(env: Any, sources: Any, **variables: Any) -> list[Any]:
    """An object for each source. Objects among them stay as they are, and archives go last."""
    env = env.Clone(**variables) if variables else env  # A builder of an Override leaks it.
    folders = _folder(env, f"{HEADER_FLAGS} $CPPFLAGS"), _folder(env, HEADER_FLAGS)
    built = [
        node if node.suffix in (".o", ".a") else _object(env, *folders, node)
        for node in files(env, sources)
    ]
    return sorted(built, key=lambda node: node.suffix == ".a")
