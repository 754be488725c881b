"""Builds the guest's C library from Debian's newlib-source into one folder.

newlib's own configure and recursive make take minutes and cannot vary flags by file, so this
compiles the folders that matter directly. The result is stamped as a whole and stays out of
SCons's graph, which keeps a thousand files that never change out of every later build.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TARBALL = Path("/usr/src/newlib/newlib-3.3.0.tar.xz")

# Headers in the glue's include folder that change what newlib compiles to.
CONFIGURATION = ("newlib.h", "_newlib_version.h", "machine/_types.h")

FOLDERS = {
    "libc.a": "ctype errno locale misc reent search signal stdio stdlib string syscalls time",
    "libm.a": "common math",
}

# Alternative implementations, parts that need an operating system's help, and what
# libl4/libc/memory.cc and the POSIX library replace.
SKIPPED = re.compile(
    r"nano-.*|.*64r|hash.*|ndbm|arc4random.*|mallocr|lock|"
    r"lctype|lmessages|lmonetary|memcpy|memmove|memset|memcmp|strlen|"
    r"strerror|remove"
)

DEFINES = ("_COMPILING_NEWLIB", "HAVE_RENAME", "HAVE_FCNTL", "HAVE_BLKSIZE", "INTERNAL_NEWLIB")

# Sources that yield several objects, each with other macros.
_FORMATTED = [["INTEGER_ONLY"], ["STRING_ONLY"], ["INTEGER_ONLY", "STRING_ONLY"]]
_ALLOCATOR = "MALLOC FREE REALLOC CALLOC MEMALIGN VALLOC PVALLOC MALLINFO MALLOC_USABLE_SIZE"
VARIANTS = {
    **dict.fromkeys(("vfprintf", "vfscanf", "vfwprintf", "vfwscanf"), _FORMATTED),
    "mallocr": [[f"DEFINE_{name}"] for name in _ALLOCATOR.split()],
}

# A file that may pass floating point needs SSE, but must not use it to merely move memory.
FLOATING = re.compile(rb"\b(double|float|va_start|va_arg)\b|mprec\.h|fdlibm\.h|math_config\.h")
SPARING_SSE = (
    "-fno-tree-vectorize",
    "-mtune-ctrl=^sse_unaligned_load_optimal,^sse_unaligned_store_optimal",
)

# The parts of the unordered containers that are not in headers. They need nothing from glibc.
LIBSTDCXX_MEMBERS = ("hash_bytes.o", "hashtable_c++0x.o")


@dataclass(frozen=True)
class Unit:
    source: Path
    output: Path
    flags: Sequence[str]


def _units(tree: Path, archive: str, objects: Path) -> Iterator[Unit]:
    for folder in FOLDERS[archive].split():
        for source in sorted((tree / archive.removesuffix(".a") / folder).glob("*.c")):
            floating = archive == "libm.a" or FLOATING.search(source.read_bytes())
            registers = SPARING_SSE if floating else ("-mgeneral-regs-only",)
            plain: list[list[str]] = [] if SKIPPED.fullmatch(source.stem) else [[]]
            for macros in plain + VARIANTS.get(source.stem, []):
                output = objects / ("-".join([folder, source.stem, *macros]) + ".o")
                yield Unit(source, output, [*registers, *(f"-D{macro}" for macro in macros)])
    if archive == "libc.a":
        yield Unit(tree / "libc/machine/x86_64/setjmp.S", objects / "setjmp.o", [])


def _build(prefix: str, flags: Sequence[str], glue: Path, result: Path, scratch: Path) -> None:
    unpack = ["tar", "-xf", str(TARBALL), "--strip-components=2", "--wildcards", "*/newlib/lib[cm]"]
    subprocess.run(unpack, cwd=scratch, check=True)
    shutil.copytree(scratch / "libc/include", result / "include")
    for header in CONFIGURATION:
        shutil.copy(glue / header, result / "include" / header)
    compiler = [f"{prefix}gcc", "-c", "-w", "-pipe", "-fno-builtin", f"-I{result}/include", *flags]
    compiler += [f"-iquote{scratch}/libm/common"]
    compiler += [f"-D{macro}" for macro in DEFINES]

    def compile_unit(unit: Unit) -> Path:
        own = [f"-I{unit.source.parent}", *unit.flags]
        subprocess.run([*compiler, *own, unit.source, "-o", unit.output], check=True)
        return unit.output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for archive in FOLDERS:
            objects = pool.map(compile_unit, _units(scratch, archive, scratch))
            subprocess.run([f"{prefix}ar", "rcs", result / archive, *objects], check=True)

    query = [f"{prefix}g++", "-print-file-name=libstdc++.a"]
    libstdcxx = subprocess.check_output(query, text=True).strip()
    subprocess.run([f"{prefix}ar", "x", libstdcxx, *LIBSTDCXX_MEMBERS], cwd=scratch, check=True)
    pack = [f"{prefix}ar", "rcs", str(result / "libcontainers.a"), *LIBSTDCXX_MEMBERS]
    subprocess.run(pack, cwd=scratch, check=True)


def ensure(prefix: str, flags: Sequence[str], glue: Path, folder: Path) -> None:
    """Leaves include/, libc.a, libm.a and libcontainers.a in `folder`, unless they are current."""
    inputs = [Path(__file__), *(glue / header for header in CONFIGURATION)]
    digest = hashlib.sha256(repr([prefix, flags, [path.read_bytes() for path in inputs]]).encode())
    stamp = folder / "stamp"
    if stamp.exists() and stamp.read_text() == digest.hexdigest():
        return
    if not TARBALL.exists():
        sys.exit(f"{TARBALL} is missing: install Debian's newlib-source")
    print("Building newlib, once; this takes under a minute", file=sys.stderr, flush=True)
    folder = folder.resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        _build(prefix, flags, glue, folder, Path(scratch))
    stamp.write_text(digest.hexdigest())
