"""GuestLibrary, GuestProgram and HostTest: where their outputs go, and what they link with.

Each takes construction variables as further keywords, which apply to its own sources only.
"""

from collections.abc import Sequence
from typing import Any

from SCons.Action import Action

# Unless it names its own runtime, a guest program links with those of these that the tree defines.
RUNTIME = ("fs", "posix", "task", "glue")
NEWLIB = [f"#build/newlib/lib{name}.a" for name in ("containers", "c", "m")]

_objects: dict[str, Any] = {}
_libraries: dict[str, Any] = {}
_programs: list[tuple[Any, Sequence[str], Sequence[str]]] = []


def _compile(env: Any, flavour: str, name: str, sources: Any, **variables: Any) -> list[Any]:
    """Compiles each source once for each set of flags, however many targets list it."""
    folder = f"#build/objects/{flavour}-{name}" if variables else f"#build/objects/{flavour}"
    objects = []
    for source in env.arg2nodes(env.Flatten([sources]), env.fs.File):
        if source.suffix in (".o", ".a"):
            objects.append(source)
            continue
        original = source if source.has_builder() else source.srcnode()
        target = f"{folder}/{original.get_path(env.Dir('#'))}.o"
        if target not in _objects:
            _objects[target] = env.Object(target, original, **variables)
        objects += _objects[target]
    return objects


def guest_library(env: Any, name: str, sources: Any, floats: bool = False, **variables: Any) -> Any:
    """build/lib/libNAME.a, which a program asks for with libs=[NAME]."""
    if floats:
        variables["REGISTERS"] = []
    objects = _compile(env, "guest", f"lib{name}", sources, **variables)
    _libraries[name] = env.StaticLibrary(f"#build/lib/lib{name}.a", objects)
    return env.Alias(f"lib{name}", _libraries[name])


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
        _compile(env, "guest", name, sources, **variables),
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


def host_test(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host-tests/NAME, a doctest program. Its main() is supplied."""
    objects = _compile(env, "native", name, sources, **variables)
    main = _compile(env, "native", "doctest", "#tests/doctest_main.cc", CCFLAGS=["-O0"])
    return env.Program(f"#build/host-tests/{name}", objects + main, **variables)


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
