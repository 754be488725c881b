"""The target `kit`: build/kit/, with all that `baklava build` needs beyond a compiler."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from SCons.Action import Action

import programs

VERSION = 1
# In the order of linking, since the runtime replaces parts of newlib.
LIBRARIES = [*(f"#build/lib/lib{name}.a" for name in programs.RUNTIME), *programs.NEWLIB]
LINK_ADDRESS = 0xE80000

# Where each folder of headers goes.
HEADERS = {
    "libl4/include": "include",
    "libfs": "include/libfs",
    "libl4/libc/include": "glue",
    "libfs/client/posix/include": "posix",
}


def _recipe(env: Any) -> str:
    """The flags of the project's own programs, less the paths, which `baklava build` supplies."""

    def flags(variables: str) -> list[str]:
        words = map(str, env.Override({"REGISTERS": []}).subst_list(variables)[0])
        return [word for word in words if not word.startswith("-isystem")]

    recipe = {
        "version": VERSION,
        "c": flags("$CCFLAGS $CFLAGS $_CPPDEFFLAGS"),
        "c++": flags("$CCFLAGS $CXXFLAGS $_CPPDEFFLAGS"),
        "libraries": [Path(library).name for library in LIBRARIES],
        "no_floats": list(env["REGISTERS"]),
        "link": [*flags("$LINKFLAGS"), f"-Wl,--gc-sections,--defsym=link_address={LINK_ADDRESS}"],
    }
    return json.dumps(recipe, indent=2) + "\n"


def _place(source: Path) -> Path:
    for folder, place in reversed(HEADERS.items()):
        if source.is_relative_to(folder):
            return place / source.relative_to(folder)
    return Path("include/protocol" if source.suffix == ".h" else "lib", source.name)


def _fill(target: list[Any], source: list[Any], env: Any) -> None:
    recipe, *files = source
    kit = Path(str(target[0])).parent
    shutil.rmtree(kit)
    shutil.copytree("build/newlib/include", kit / "newlib")
    for file in (Path(str(node)) for node in files):
        copy = kit / _place(file)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
        if file.suffix == ".a":
            subprocess.run([env["STRIP"], "--strip-debug", copy], check=True)
    (kit / "kit.json").write_text(recipe.read())


def declare(env: Any) -> Any:
    files = [f"#{path}" for folder in HEADERS for path in sorted(Path(folder).rglob("*.h"))]
    files += [
        f"#build/generated/protocol/{idl.stem}.h" for idl in sorted(Path("idl").glob("*.idl"))
    ]
    files += [*LIBRARIES, "#libl4/libc/program.ld", programs.HOT_CODE, programs.DESCRIPTION]
    sources = [env.Value(_recipe(env)), *env.File(list(dict.fromkeys(files)))]
    return env.Alias("kit", env.Command("#build/kit/kit.json", sources, Action(_fill, "fill kit")))
