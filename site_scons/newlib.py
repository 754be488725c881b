"""Builds the guest's C library from Debian's newlib-source into one folder.

newlib's own configure and recursive make take minutes and cannot vary flags by file, so this
compiles the folders that matter directly. The result is stamped as a whole and stays out of
SCons's graph, which keeps a thousand files that never change out of every later build. It needs
only Python's own library, so ./baklava can run it while pip installs SCons.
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

import target

TOP = Path(__file__).resolve().parent.parent
SOURCES = Path("/usr/src/newlib")

# Headers in the glue's include folder that change what newlib compiles to.
CONFIGURATION = (
    "newlib.h",
    "machine/_types.h",
    "sys/errno.h",
    "sys/lock.h",
    "sys/single_threaded.h",
)

FOLDERS = {
    "libc.a": "ctype errno locale misc reent search signal stdio stdlib string syscalls time",
    "libm.a": "common math",
}

# Alternative implementations, parts that need an operating system's help, newlib 4's wrappers
# of the allocator, and what libl4/libc and the POSIX library replace.
SKIPPED = re.compile(
    r"nano-.*|.*64r|hash.*|ndbm|arc4random.*|lock|.*getentropy.*|"
    r"_?(m|c|re|v|pv)allocr|c?freer|malignr|mallinfor|malloptr|mallstatsr|msizer|"
    r"s?vfi?w?(print|scan)f|s?s(w?print|f?putw?s)_r|"
    r"lctype|lmessages|lmonetary|memcpy|memmove|memset|memcmp|strlen|strc?spn|"
    r"strerror|remove|calloc|getopt|mktemp|tmpfile|newlocale|sf?_fma|gmtime|lcltime|putenv"
)

DEFINES = "_COMPILING_NEWLIB _LIBC HAVE_RENAME HAVE_FCNTL HAVE_BLKSIZE INTERNAL_NEWLIB"

# These make every conversion between bytes and wide characters reach libl4/libc/ascii.cc.
_CONVERTERS = "mblen mblen_r mbrlen mbrtowc mbstowcs mbtowc wcrtomb wcstombs wctomb"
# All threads share the state of these.
_SHARED = "rand random rand48 drand48 erand48 jrand48 lcong48 lrand48 mrand48 nrand48 seed48"
OWN_MACROS = {
    **{name: ["-D_ONE_REENT"] for name in [*_SHARED.split(), "srand48", "strtok"]},
    "flags": ["-D_GLIBC_EXTENSION"],  # Or fopen ignores the letter for O_CLOEXEC.
    "fopen": ["-D_fseek_r=__seek_unless_reading"],  # See libl4/libc/update_streams.cc.
    "wsetup": ["-D__swsetup_r=__start_writing"],
    "gmtime_r": ["-Dgmtime_r=__zoneless_gmtime_r"],  # See libl4/libc/time_zones.cc.
    "lcltime_r": ["-Dlocaltime_r=__zoneless_localtime_r"],
    "mktime": ["-Dmktime=__zoneless_mktime"],
    "mbtowc_r": ["-D__ascii_mbtowc=__unused_mbtowc"],
    "wctomb_r": ["-D__ascii_wctomb=__unused_wctomb"],
    **{name: ["-D__locale_mb_cur_max=__no_shortcut"] for name in ("fgetwc", "fputwc")},
    **{name: ["-D_MB_CAPABLE"] for name in _CONVERTERS.split()},
}

# One source yields an object for each of these. It is mallocr.c in newlib 3, and _mallocr.c in 4.
ALLOCATOR = "MALLOC FREE REALLOC CALLOC MEMALIGN VALLOC PVALLOC MALLINFO MALLOC_USABLE_SIZE"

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
            if not SKIPPED.fullmatch(source.stem):
                floating = archive == "libm.a" or FLOATING.search(source.read_bytes())
                registers = SPARING_SSE if floating else ("-mgeneral-regs-only",)
                output = objects / f"{folder}-{source.stem}.o"
                yield Unit(source, output, [*registers, *OWN_MACROS.get(source.stem, [])])
    if archive == "libc.a":
        allocator = min(tree.glob("libc/stdlib/*mallocr.c"), key=lambda path: path.name)
        for name in ALLOCATOR.split():
            yield Unit(
                allocator, objects / f"{name}.o", ["-mgeneral-regs-only", f"-DDEFINE_{name}"]
            )
        yield Unit(tree / "libc/machine/x86_64/setjmp.S", objects / "setjmp.o", [])


def _version_header(tarball: Path) -> str:
    major, minor, patch = re.findall(r"\d+", tarball.name)[:3]
    return (
        f'#define _NEWLIB_VERSION "{major}.{minor}.{patch}"\n#define __NEWLIB__ {major}\n'
        f"#define __NEWLIB_MINOR__ {minor}\n#define __NEWLIB_PATCHLEVEL__ {patch}\n"
    )


def _keep_epoch_seconds_local(strftime: Path) -> None:
    """%s takes its fields for local time, as mktime does, since strptime sets no tm_gmtoff."""
    before, after = strftime.read_bytes().split(b"case CQ('s'):")
    after = after.replace(b"defined (__TM_GMTOFF)", b"0", 1)
    strftime.write_bytes(before + b"case CQ('s'):" + after)


def _build(
    tarball: Path, prefix: str, flags: Sequence[str], glue: Path, result: Path, work: Path
) -> None:
    unpack = ["tar", "-xf", str(tarball), "--strip-components=2", "--wildcards", "*/newlib/lib[cm]"]
    subprocess.run(unpack, cwd=work, check=True)
    _keep_epoch_seconds_local(work / "libc/time/strftime.c")
    shutil.copytree(work / "libc/include", result / "include")
    for header in CONFIGURATION:
        shutil.copy(glue / header, result / "include" / header)
    (result / "include/_newlib_version.h").write_text(_version_header(tarball))
    compiler = [f"{prefix}gcc", "-c", "-w", "-pipe", "-fno-builtin", f"-I{result}/include", *flags]
    compiler += [f"-iquote{work}/libm/common"]
    compiler += [f"-D{macro}" for macro in DEFINES.split()]

    def compile_unit(unit: Unit) -> Path:
        own = [f"-I{unit.source.parent}", *unit.flags]
        subprocess.run([*compiler, *own, unit.source, "-o", unit.output], check=True)
        return unit.output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for archive in FOLDERS:
            objects = pool.map(compile_unit, _units(work, archive, work))
            subprocess.run([f"{prefix}ar", "rcs", result / archive, *objects], check=True)

    query = [f"{prefix}g++", "-print-file-name=libstdc++.a"]
    libstdcxx = subprocess.check_output(query, text=True).strip()
    subprocess.run([f"{prefix}ar", "x", libstdcxx, *LIBSTDCXX_MEMBERS], cwd=work, check=True)
    pack = [f"{prefix}ar", "rcs", str(result / "libcontainers.a"), *LIBSTDCXX_MEMBERS]
    subprocess.run(pack, cwd=work, check=True)


def ensure() -> None:
    """Leaves include/, libc.a, libm.a and libcontainers.a in build/newlib, if not yet current."""
    prefix, glue, folder = target.PREFIX, TOP / target.GLUE, TOP / "build/newlib"
    _, builtin = target.compiler_headers()
    flags = [*target.MACHINE, *target.WIDE_TRANSFERS, "-nostdinc"]
    flags += [f"-isystem{each}" for each in builtin]
    tarball = next(SOURCES.glob("newlib-*.tar.*"), None)
    if tarball is None:
        sys.exit(f"{SOURCES} has no newlib: install the package newlib-source")
    compiler = subprocess.check_output([f"{prefix}gcc", "--version"])
    inputs = [Path(__file__), *(glue / header for header in CONFIGURATION)]
    recipe = [tarball.name, compiler, flags, [path.read_bytes() for path in inputs]]
    digest = hashlib.sha256(repr(recipe).encode())
    stamp = folder / "stamp"
    if stamp.exists() and stamp.read_text() == digest.hexdigest():
        return
    print("Building newlib, once; this takes under a minute", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work:
        _build(tarball, prefix, flags, glue, folder, Path(work))
    stamp.write_text(digest.hexdigest())


if __name__ == "__main__":
    ensure()
