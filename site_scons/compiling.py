"""Turns sources into objects: each by itself, unless the environment JOINS them (joining.py).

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

import joining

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


def _object(env: Any, target: str, header_folder: str, source: Any, members: list[Any]) -> Any:
    """`members` are the sources that it holds: itself, unless it is a unit."""
    if target in _objects:
        return _objects[target]
    if source.suffix == ".cc":
        reached = set().union(*(_reached(member.path, set()) for member in members))
        costly = [header for header in COSTLY_HEADERS if header in reached]
        header, compiled = _precompile(env, header_folder, costly[:1])
        flags = [*env["CXXFLAGS"], "-Winvalid-pch", "-include", header.path]
        if len(members) == 1:
            made = env.Object(target, source, CXXFLAGS=flags)
        else:
            action = Action(_compile_unit, "compile $MEMBERS", varlist=["CXXCOM"])
            keywords = {"CXXFLAGS": flags, "MEMBERS": members, "source_scanner": CScanner}
            made = env.Command(target, source, action, **keywords)
        env.Depends(made, compiled)
    else:
        made = env.Object(target, source)
        env.Depends(made, env.get("C_LIBRARY", []))
    return _objects.setdefault(target, made[0])


def _compile_unit(target: list[Any], source: list[Any], env: Any) -> int:
    """If its sources clash after all, or one is wrong, each is compiled by itself."""

    def run(command: str, made: Any, sources: Any, **streams: Any) -> int:
        words = env.subst_list(command, target=made, source=sources)[0]
        return subprocess.run(list(map(str, words)), cwd=TOP, env=env["ENV"], **streams).returncode

    if run("$CXXCOM -Werror", target, source, stderr=subprocess.DEVNULL) == 0:
        return 0
    parts = [env.File(f"{target[0].abspath}.{number}") for number in range(len(env["MEMBERS"]))]
    failed = [
        run("$CXXCOM", [part], [member]) for part, member in zip(parts, env["MEMBERS"], strict=True)
    ]
    return max(failed) or run("ld -r -o $TARGET $SOURCES", target, parts)


def _unit(env: Any, folder: str, header_folder: str, members: list[Any]) -> Any:
    text = joining.text([Path(member.path) for member in members])
    name = f"{folder}/units/{hashlib.sha256(text.encode()).hexdigest()[:8]}.cc"
    if f"{name}.o" in _objects:
        return _objects[f"{name}.o"]
    source = env.Command(name, env.Value(text), Action(_write, None))[0]
    return _object(env, f"{name}.o", header_folder, source, members)


def _folder(env: Any, flags: str) -> str:
    return f"#build/objects/{hashlib.sha256(env.subst(flags).encode()).hexdigest()[:8]}"


def files(env: Any, sources: Any) -> list[Any]:
    nodes = env.arg2nodes(env.Flatten([sources]), env.fs.File)
    return [node if node.has_builder() else node.srcnode() for node in nodes]


def objects(env: Any, sources: Any, **variables: Any) -> list[Any]:
    """Objects among the sources stay as they are, and archives go last."""
    env = env.Clone(**variables) if variables else env  # A builder of an Override leaks it.
    folder, header_folder = _folder(env, f"{HEADER_FLAGS} $CPPFLAGS"), _folder(env, HEADER_FLAGS)
    nodes = {Path(node.path): node for node in files(env, sources)}
    # Also for the sources of a unit, since clang-tidy looks up the command of each.
    alone = {
        path: _object(env, f"{folder}/{path}.o", header_folder, node, [node])
        for path, node in nodes.items()
        if node.suffix not in (".o", ".a")
    }
    built = []
    for group in joining.groups(list(nodes)) if env.get("JOINS") else [[path] for path in nodes]:
        if len(group) > 1:
            built.append(_unit(env, folder, header_folder, [nodes[path] for path in group]))
        else:
            built.append(alone.get(group[0], nodes[group[0]]))
    return sorted(built, key=lambda node: node.suffix == ".a")
