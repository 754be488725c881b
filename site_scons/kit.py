"""The target `kit`: build/kit/, with all that `baklava cc` and `build` need beyond a compiler."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from SCons.Action import Action

import newlib_sources
import programs
from baklava.kit import driver
from target import compiler_headers
from toolchains import NO_RUNTIME

# In the order of linking, since the runtime replaces parts of newlib.
LIBRARIES = [
    *(f"#build/lib/lib{name}.a" for name in (*programs.RUNTIME, "numbers")),
    *programs.NEWLIB,
]
# What stands in for libstdc++ in a program that doesn't link it.
LEAN_CXX = ("cxx_runtime.cc.o", "container_nodes.cc.o")
LINK_ADDRESS = 0xE80000

# Where each folder of headers goes.
HEADERS = {
    "libl4/include": "include",
    "libfs": "include/libfs",
    "libl4/libc/include": "glue",
    "libl4/libc/hosted/include": "hosted",
    "libfs/client/posix/include": "posix",
}

# Headers of newlib with nothing behind them, which would mislead configure. GCC has a better
# <stdatomic.h>.
ABSENT = (
    *("argz.h", "devctl.h", "envz.h", "iconv.h", "ndbm.h", "regdef.h", "rpc", "stdatomic.h"),
    *("threads.h", "utmp.h", "wordexp.h", "custom_file.h", "iconvnls.h", "timeb.h"),
)

TASTE = ("-W", "-O", "-g", "-pipe", "-std=", "-fno-strict-aliasing", "-D_DEFAULT_SOURCE")

# Makefiles ask for these, and libc.a holds all that is in them.
PARTS_OF_LIBC = ("m", "pthread", "dl", "rt", "util")

# libstdc++'s symbols have glibc's name for mbstate_t. The linker gets no folder of the host's, and
# none of its start files.
SPECS = """\
*cc1plus:
+ -D_mbstate_t=__mbstate_t

*link:
%{{shared:%ethe guest has no shared libraries: build a static one, with ar}} \
%{{rdynamic:}} %:remove-outfile(-lgcc) -m elf_x86_64 -nostdlib -static %{{!r:{link}}}

*link_libgcc:
%{{!r:%{{!T*:-T program.ld%s}}}}

*startfile:


*endfile:


*link_gcc_c_sequence:
--start-group %{{!nolibc:-lc}} libgcc.a%s --end-group

"""


def _words(env: Any, variables: str) -> list[str]:
    return [str(word) for word in env.Override({"REGISTERS": []}).subst_list(variables)[0]]


def _recipe(env: Any) -> str:
    """The flags of the project's own programs. `baklava cc` takes those that the machine and the C
    library demand, and `baklava build` adds those of taste, but for warnings."""
    flags = _words(env, "$CCFLAGS $_CPPDEFFLAGS")
    always = [word for word in flags if not word.startswith(TASTE)]
    app = {
        tool: [
            word
            for word in _words(env, f"$CCFLAGS {variable}")
            if word.startswith(TASTE) and not word.startswith("-W")
        ]
        for tool, variable in {"cc": "$CFLAGS", "c++": "$CXXFLAGS"}.items()
    }
    # A server keeps to the general registers, so that a call to it never switches SSE state.
    server = {tool: [*words, *env["REGISTERS"]] for tool, words in app.items()}
    server["c++"] += [*NO_RUNTIME, "-Werror=return-type"]
    cxx, own = compiler_headers()
    recipe = {
        "always": [*always, "-mstack-protector-guard=global", "-static"],
        "app": app,
        "server": server,
        "compiler": {"identity": driver.identify(env["CXX"]), "c++": cxx, "own": own},
    }
    return json.dumps(recipe, indent=2) + "\n"


def _specs(env: Any) -> str:
    options = [word.split(",")[1:] for word in _words(env, "$LINKFLAGS") if word.startswith("-Wl,")]
    link = " ".join(word for words in options for word in words)
    return SPECS.format(link=f"{link} --gc-sections --defsym=link_address={LINK_ADDRESS}")


def _place(source: Path) -> Path:
    for folder, place in reversed(HEADERS.items()):
        if source.is_relative_to(folder):
            return place / source.relative_to(folder)
    if source.suffix == ".a":
        return Path("lib/baklava", source.name)
    return Path("include/protocol" if source.suffix == ".h" else "lib", source.name)


def _name_libraries(folder: Path, env: Any) -> None:
    """Writes what -lc, -lstdc++ and the like find. Either of those two has a whole runtime."""
    archives = " ".join(f"baklava/{Path(library).name}" for library in LIBRARIES)
    (folder / "libc.a").write_text(f"GROUP({archives})\n")
    smaller = shutil.copy(folder / "baklava/libglue.a", folder / "baklava/libglue-hosted.a")
    subprocess.run([env["AR"], "ds", smaller, *LEAN_CXX], check=True)
    archives = archives.replace("libglue.a", "libglue-hosted.a")
    (folder / "libstdc++.a").write_text(f"GROUP(-lfitted-c++ baklava/libhosted.a {archives})\n")
    for name in PARTS_OF_LIBC:
        (folder / f"lib{name}.a").write_text("!<arch>\n")


def _fill(target: list[Any], source: list[Any], env: Any) -> None:
    recipe, specs, *files = source
    kit = Path(str(target[0])).parent
    shutil.rmtree(kit)
    shutil.copytree("build/newlib/include", kit / "newlib", ignore=shutil.ignore_patterns(*ABSENT))
    shutil.copy(newlib_sources.floating_environment()[1], kit / "newlib/sys")
    for file in (Path(str(node)) for node in files):
        copy = kit / _place(file)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
        if file.suffix == ".a":
            subprocess.run([env["STRIP"], "--strip-debug", copy], check=True)
    _name_libraries(kit / "lib", env)
    (kit / "lib/specs").write_text(specs.read())
    (kit / "kit.json").write_text(recipe.read())


def declare(env: Any) -> Any:
    files = [f"#{path}" for folder in HEADERS for path in sorted(Path(folder).rglob("*.h"))]
    files += [
        f"#build/generated/protocol/{idl.stem}.h" for idl in sorted(Path("idl").glob("*.idl"))
    ]
    files += [*LIBRARIES, "#build/lib/libhosted.a"]
    files += ["#libl4/libc/program.ld", programs.HOT_CODE, programs.DESCRIPTION]
    sources = [env.Value(_recipe(env)), env.Value(_specs(env))]
    sources += env.File(list(dict.fromkeys(files)))
    return env.Alias("kit", env.Command("#build/kit/kit.json", sources, Action(_fill, "fill kit")))
