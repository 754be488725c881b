"""Turns sources into objects, each by itself, so that its private names really are private.

Much of a C++ source's compile time would go to parsing the standard headers, so those are
precompiled. All that is compiled with one set of flags shares a folder under build/objects, with
one precompiled header, and one object for each source however many programs link it.
"""

import hashlib
import re
import subprocess
from typing import Any

from SCons.Action import Action
from SCons.Scanner import ScannerBase

HEADER = "#site_scons/precompiled.h"
CXX_FLAGS = "$CXXFLAGS $CCFLAGS $_CCCOMCOM"
ALL_FLAGS = "$CC $CXX $CFLAGS $CXXFLAGS $CCFLAGS $CPPFLAGS $_CPPDEFFLAGS $CPPPATH"

_headers: dict[str, tuple[Any, Any]] = {}
_objects: dict[str, Any] = {}


def _reached_headers(node: Any, env: Any, path: Any) -> list[Any]:
    """Asks the compiler, as SCons can't follow the standard headers into the C library's."""
    top = env.Dir("#")
    header = env.File(HEADER)
    query = env.subst_list(f"$CXX -xc++ -M {CXX_FLAGS} $SOURCE", target=header, source=header)[0]
    rule = subprocess.check_output(
        list(map(str, query)), cwd=top.abspath, env=env["ENV"], text=True
    )
    return [top.File(name) for name in re.findall(r"[^\s\\]+", rule)[1:]]


def _precompile(env: Any, folder: str) -> tuple[Any, Any]:
    """The header to include, and its compiled form, which GCC and clang look for beside it."""
    if folder not in _headers:
        copy = Action("cp $SOURCE $TARGET", cmdstr=None)
        header = env.Command(f"{folder}/precompiled.h", HEADER, copy)[0]
        command = f"$CXX -o $TARGET -c -xc++-header $PRECOMPILING {CXX_FLAGS} $SOURCE"
        compiled = env.Command(
            f"{folder}/precompiled.h.gch",
            header,
            Action(command, "$CXXCOMSTR"),
            source_scanner=ScannerBase(_reached_headers),
        )
        _headers[folder] = header, compiled
    return _headers[folder]


def _object(env: Any, folder: str, source: Any) -> Any:
    target = f"{folder}/{source.path}.o"
    if target not in _objects:
        if source.suffix == ".cc":
            header, compiled = _precompile(env, folder)
            flags = [*env["CXXFLAGS"], "-Winvalid-pch", "-include", header.path]
            _objects[target] = env.Object(target, source, CXXFLAGS=flags)[0]
            env.Depends(_objects[target], compiled)
        else:
            _objects[target] = env.Object(target, source)[0]
    return _objects[target]


def objects(env: Any, sources: Any, **variables: Any) -> list[Any]:
    """An object for each source. Objects among them stay as they are, and archives go last."""
    env = env.Clone(**variables) if variables else env  # A builder of an Override leaks it.
    folder = f"#build/objects/{hashlib.sha256(env.subst(ALL_FLAGS).encode()).hexdigest()[:8]}"
    nodes = env.arg2nodes(env.Flatten([sources]), env.fs.File)
    nodes = [node if node.has_builder() else node.srcnode() for node in nodes]
    built = [node if node.suffix in (".o", ".a") else _object(env, folder, node) for node in nodes]
    return sorted(built, key=lambda node: node.suffix == ".a")
