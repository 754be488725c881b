"""The parts of newlib that few programs link. Unlike the rest (newlib.py), they are compiled on
demand, against the POSIX library's headers."""

import functools
import shutil
import subprocess
from pathlib import Path
from typing import Any

import compiling
import newlib

FOLDER = newlib.TOP / "build/newlib-sources"
PARTS = (
    *(f"libc/{name}" for name in ("locale", "posix", "search", "ssp", "stdio", "stdlib", "unix")),
    *("libc/machine/*86*", "libm/common", "libm/complex", "libm/fenv", "libm/machine/*86*"),
)
DEFINES = ["_COMPILING_NEWLIB", "_LIBC", "_GNU_SOURCE", "HAVE_MKDIR"]


@functools.cache
def _unpack() -> None:
    tarball = next(newlib.SOURCES.glob("newlib-*.tar.*"))
    stamp, wanted = FOLDER / "stamp", repr([tarball.name, PARTS])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    unpack = ["tar", "-xf", str(tarball), "--strip-components=2", "--wildcards"]
    subprocess.run([*unpack, *(f"*/newlib/{part}" for part in PARTS)], cwd=FOLDER, check=True)
    stamp.write_text(wanted)


def find(pattern: str) -> list[Path]:
    _unpack()
    return [path.relative_to(newlib.TOP) for path in sorted(FOLDER.glob(pattern))]


def floating_environment() -> tuple[Path, Path]:
    """The source and <sys/fenv.h> for x86-64. newlib 4 shares them with i386."""
    machine = "shared_x86" if find("libm/machine/shared_x86") else "x86_64"
    return find(f"libm/machine/{machine}/fenv.c")[0], find(f"libc/machine/{machine}/sys/fenv.h")[0]


def objects(env: Any, sources: list[Path], folders: list[Path]) -> list[Any]:
    """`folders` have headers that take the place of the usual ones."""
    flags = [*env["CCFLAGS"], "-w", "-fno-builtin", *(f"-D{name}" for name in DEFINES)]
    flags += [f"-I{folder}" for folder in folders]
    files = [f"#{source}" for source in sources]
    return compiling.objects(env, files, CCFLAGS=flags, REGISTERS=list(newlib.SPARING_SSE))
