"""GuestLibrary, GuestProgram, HostProgram, HostTest, Fuzzer: where they go, and what they link.

Each takes construction variables as further keywords, which apply to its own sources only.

Most of a source's compile time goes to the standard headers, so a program's C++ sources are
compiled in units of several from one folder. Their private names must therefore differ. A library
keeps an object for each source, so that a program gets no constructor that it didn't ask for.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SCons.Action import Action

# Unless it names its own runtime, a guest program links with those of these that the tree defines.
RUNTIME = ("fs", "posix", "task", "glue")
NEWLIB = [f"#build/newlib/lib{name}.a" for name in ("containers", "c", "m")]

DESCRIPTION = "#libfs/server/description.S"

UNIT_SOURCES = 7  # Larger units save little more, and make an edit slow to try.

_units: dict[tuple[str, str, str], Any] = {}
_libraries: dict[str, Any] = {}
_programs: list[tuple[Any, Sequence[str], Sequence[str]]] = []


def _sources(env: Any, sources: Any) -> list[Any]:
    nodes = env.arg2nodes(env.Flatten([sources]), env.fs.File)
    return [node if node.has_builder() else node.srcnode() for node in nodes]


def _compile(env: Any, folder: str, sources: Any, **variables: Any) -> list[Any]:
    """An object for each source, under build/objects/FOLDER."""
    return [
        source
        if source.suffix in (".o", ".a")
        else env.Object(f"#build/objects/{folder}/{source.path}.o", source, **variables)[0]
        for source in _sources(env, sources)
    ]


def _write_unit(target: Any, source: Any, env: Any) -> None:
    Path(target[0].abspath).write_text(source[0].read(), encoding="utf-8")


def _compile_in_units(
    env: Any, flavour: str, name: str, sources: Any, **variables: Any
) -> list[Any]:
    """Objects for a program. Sources that another program has too, in the same unit and with the
    same flags, are compiled once."""
    sources = _sources(env, sources)
    # The C++ ones among these are never built: they put each source in compile_commands.json.
    singles = _compile(env, f"{flavour}/{name}", sources, **variables)
    objects = [each for each, of in zip(singles, sources, strict=True) if of.suffix != ".cc"]
    paths = sorted(Path(source.path) for source in sources if source.suffix == ".cc")
    for folder in dict.fromkeys(path.parent for path in paths):
        members = [path for path in paths if path.parent == folder]
        count = math.ceil(len(members) / UNIT_SOURCES)
        for index in range(count):
            text = "".join(f'#include "{path}"\n' for path in members[index::count])
            key = (flavour, text, name if variables else "")
            if key not in _units:
                stem = f"#build/units/{flavour}/{name}/{folder}/{index}"
                write = Action(_write_unit, cmdstr=None)
                unit = env.Command(f"{stem}.cc", env.Value(text), write)
                label = f"compile {folder}" + (f" ({index + 1} of {count})" if count > 1 else "")
                shown = {"CXXCOMSTR": label} if "CXXCOMSTR" in env else {}
                _units[key] = env.Object(f"{stem}.o", unit, **variables, **shown)
            objects += _units[key]
    return sorted(objects, key=lambda each: each.suffix == ".a")  # Archives link last.


def guest_library(env: Any, name: str, sources: Any, floats: bool = False, **variables: Any) -> Any:
    """build/lib/libNAME.a, which a program asks for with libs=[NAME]."""
    if floats:
        variables["REGISTERS"] = []
    objects = _compile(env, f"guest/lib{name}", sources, **variables)
    _libraries[name] = env.StaticLibrary(f"#build/lib/lib{name}.a", objects)
    return env.Alias(f"lib{name}", _libraries[name])


def _description(env: Any, name: str) -> list[Any]:
    """The object that carries the server.toml beside the SConscript, if there is one."""
    written = env.File("server.toml").srcnode()
    if not Path(written.abspath).exists():
        return []
    target = f"#build/objects/guest/{name}/description.o"
    command = Action(f"$AS -I {written.dir.path} -o $TARGET $SOURCE", cmdstr=None)
    return list(env.Command(target, [DESCRIPTION, written], command))


def guest_program(
    env: Any,
    name: str,
    sources: Any,
    libs: Sequence[str] = (),
    floats: bool = False,
    link_address: int = 0x1000000,
    linker_script: str = "#libl4/libc/program.ld",
    runtime: Sequence[str] = RUNTIME,
    **variables: Any,
) -> Any:
    """build/bin/NAME, stripped, and build/symbols/NAME for the debugger."""
    if floats:
        variables["REGISTERS"] = []
    script = env.File(linker_script).srcnode()
    linked = env.Program(
        f"#build/symbols/{name}",
        [*_description(env, name), *_compile_in_units(env, "guest", name, sources, **variables)],
        SCRIPT=script,
        ARCHIVES=lambda target, source, env, for_signature: _archives(env, libs, runtime),
        LINKCOM="$LINK -o $TARGET $LINKFLAGS -Wl,--gc-sections"
        f" -Wl,--defsym=link_address={link_address}"
        " -T $SCRIPT $SOURCES -Wl,--start-group $ARCHIVES -lgcc -Wl,--end-group",
    )
    env.Depends(linked, script)
    _programs.append((linked, libs, runtime))
    strip = Action("$STRIP -o $TARGET $SOURCE", "$STRIPCOMSTR")
    return env.Command(f"#build/bin/{name}", linked, strip)


def host_program(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host/NAME."""
    objects = _compile_in_units(env, "host", name, sources, **variables)
    return env.Program(f"#build/host/{name}", objects, **variables)


def host_test(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host-tests/NAME, a doctest program. Its main() is supplied."""
    objects = _compile_in_units(env, "native", name, sources, **variables)
    main = _compile_in_units(env, "native", "doctest", "#tests/doctest_main.cc", CCFLAGS=["-O0"])
    return env.Program(f"#build/host-tests/{name}", objects + main, **variables)


def fuzzer(env: Any, targets: Any, parsers: Any, **variables: Any) -> None:
    """One libFuzzer program, twice: build/fuzz/quick is quick to build, and build/fuzz/fast to run.

    libFuzzer needs clang's coverage counters, so these can't share the host tests' objects. Each
    is a single unit instead, which reads and instantiates the standard headers only once.
    """
    _compile(env, "native/fuzz", targets)  # Never built: it puts them in compile_commands.json.
    text = "".join(f'#include "{source.path}"\n' for source in _sources(env, [parsers, targets]))
    unit = env.Command("#build/units/fuzz.cc", env.Value(text), Action(_write_unit, cmdstr=None))
    clang = env.Clone(CXX="clang++-19", **variables)
    clang.Append(LINKFLAGS=["-fsanitize=fuzzer"])
    flags = [*env["CCFLAGS"], "-fsanitize=fuzzer", "-D_GLIBCXX_ASSERTIONS", "-w"]
    for name, level in (("quick", "-O0"), ("fast", "-O2")):
        built = clang.Object(f"#build/units/fuzz-{name}.o", unit, CCFLAGS=[*flags, level])
        clang.Program(f"#build/fuzz/{name}", built)


def _archives(env: Any, libs: Sequence[str], runtime: Sequence[str]) -> list[Any]:
    names = [*libs, *(name for name in runtime if name in _libraries and name not in libs)]
    return [*(_libraries[name][0] for name in names), *env.File(NEWLIB)]


def resolve_libraries(env: Any) -> None:
    """Runs after the last SConscript, since a program may be declared before its libraries."""
    for program, libs, runtime in _programs:
        for name in libs:
            if name not in _libraries:
                raise SystemExit(f"{program[0].name}: no SConscript defines the library '{name}'")
        env.Depends(program, _archives(env, libs, runtime))
