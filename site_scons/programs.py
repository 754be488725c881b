"""GuestLibrary, GuestProgram, HostProgram, HostTest, Fuzzer: where they go, and what they link.

Each takes construction variables as further keywords, which apply to its own sources only.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from SCons.Action import Action

import compiling

# Unless it names its own runtime, a guest program links with those of these that the tree defines.
RUNTIME = ("fs", "unix", "posix", "task", "glue")
NEWLIB = [f"#build/newlib/lib{name}.a" for name in ("containers", "c", "m")]

HOT_CODE = "#libl4/libc/hot_code.ld"  # program.ld includes it.
DESCRIPTION = "#libfs/server/description.S"

# Under sanitizers, optimising takes longer than it saves, but for what the power-cut tests run.
OPTIMIZED = (
    "libfs/block/",
    "libfs/common/",
    "libfs/volume/",
    "servers/exfat/layout/",
    "servers/exfat/store.cc",
    "servers/fat/",
    "servers/qcow2/",
    "tests/volume/harness/disk.cc",
)

_libraries: dict[str, Any] = {}
_programs: list[tuple[Any, Sequence[str], Sequence[str]]] = []


def guest_library(env: Any, name: str, sources: Any, floats: bool = False, **variables: Any) -> Any:
    """build/lib/libNAME.a, which a program asks for with libs=[NAME]."""
    if floats:
        variables["REGISTERS"] = []
    objects = compiling.objects(env, sources, **variables)
    _libraries[name] = env.StaticLibrary(f"#build/lib/lib{name}.a", objects)
    return env.Alias(f"lib{name}", _libraries[name])


def _description(env: Any, name: str) -> list[Any]:
    """The object that carries the server.toml beside the SConscript, if there is one."""
    written = env.File("server.toml").srcnode()
    if not Path(written.abspath).exists():
        return []
    target = f"#build/objects/descriptions/{name}.o"
    command = Action(f"$AS -I {written.dir.path} -o $TARGET $SOURCE", cmdstr=None)
    return list(env.Command(target, [DESCRIPTION, written], command))


def _packaged_library(env: Any, name: str) -> Any:
    query = [env["CC"], f"-print-file-name=lib{name}.a"]
    return env.File(subprocess.check_output(query, text=True).strip())


def guest_program(
    env: Any,
    name: str,
    sources: Any,
    libs: Sequence[str] = (),
    packages: Sequence[str] = (),
    floats: bool = False,
    link_address: int = 0xE80000,  # where task::layout::image starts
    linker_script: str = "#libl4/libc/program.ld",
    runtime: Sequence[str] = RUNTIME,
    **variables: Any,
) -> Any:
    """build/bin/NAME, stripped, and build/symbols/NAME for the debugger.

    `packages` names Debian's own static libraries: see libl4/task/linux_libraries.cc.
    """
    if packages:
        # Last, so that it supplies those libraries' headers and none of glibc's.
        variables["CPPFLAGS"] = ["-idirafter", "/usr/include"]
        sources = [sources, *(_packaged_library(env, package) for package in packages)]
    if floats:
        variables["REGISTERS"] = []
    if name.startswith("test-"):
        variables["JOINS"] = True
    script = env.File(linker_script).srcnode()
    linked = env.Program(
        f"#build/symbols/{name}",
        [*_description(env, name), *compiling.objects(env, sources, **variables)],
        SCRIPT=script,
        ARCHIVES=lambda target, source, env, for_signature: _archives(env, libs, runtime),
        LINKCOM="$LINK -o $TARGET $LINKFLAGS -Wl,--gc-sections"
        f" -Wl,--defsym=link_address={link_address}"
        " -Llibl4/libc -T $SCRIPT $SOURCES -Wl,--start-group $ARCHIVES -lgcc -Wl,--end-group",
    )
    env.Depends(linked, [script, HOT_CODE])
    _programs.append((linked, libs, runtime))
    strip = Action("$STRIP -o $TARGET $SOURCE", "$STRIPCOMSTR")
    return env.Command(f"#build/bin/{name}", linked, strip)


def host_program(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host/NAME."""
    objects = compiling.objects(env, sources, **variables)
    return env.Program(f"#build/host/{name}", objects, **variables)


def _sanitized_objects(env: Any, sources: Any, **variables: Any) -> list[Any]:
    """The optimised ones come first, so that the linker keeps their copies of inline functions."""
    files = compiling.files(env, sources)
    hot = [file for file in files if file.path.startswith(OPTIMIZED)]
    rest = [file for file in files if file not in hot]
    first = compiling.objects(env, hot, OPTIMIZATION="-O1")
    return [*first, *compiling.objects(env, rest, **variables)]


def sanitized_program(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host/NAME."""
    objects = _sanitized_objects(env, sources, **variables)
    return env.Program(f"#build/host/{name}", objects, **variables)


def _doctest_main(env: Any) -> list[Any]:
    target = env.File("#build/objects/doctest_main.o")
    if not target.has_builder():
        env.Object(target, "#tests/doctest_main.cc", CCFLAGS=[])
    return [target]


def host_test(env: Any, name: str, sources: Any, **variables: Any) -> Any:
    """build/host-tests/NAME, a doctest program. Its main() is supplied."""
    objects = _sanitized_objects(env, sources, **variables)
    return env.Program(f"#build/host-tests/{name}", objects + _doctest_main(env), **variables)


def fuzzer(env: Any, targets: Any, parsers: Any, **variables: Any) -> None:
    """One libFuzzer program, twice. build/fuzz/quick has the host tests' objects, which only count
    coverage. build/fuzz/fast is optimised, has all of UBSan, and tells libFuzzer what it compares.
    """
    linking = env.Clone(**variables)
    linking.Append(LINKFLAGS=["-fsanitize=fuzzer"])
    linking.Program("#build/fuzz/quick", _sanitized_objects(env, [parsers, targets]))
    flags = {"COVERAGE": "-fsanitize=fuzzer", "OPTIMIZATION": "-O2", "UNCHECKED": ""}
    linking.Program("#build/fuzz/fast", compiling.objects(env, [parsers, targets], **flags))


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
