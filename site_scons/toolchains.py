"""The construction environments that SConscripts import."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from SCons.Environment import Environment
from SCons.Subst import Literal

import newlib

PREFIX = os.environ.get("CROSS_COMPILE", "x86_64-linux-gnu-")

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

# Lines and functions are enough for a crash report, and variables make the build much slower.
DEBUG = "-g" if os.environ.get("BAKLAVA_DEBUG") else "-g1"

# The kernel may write below a user's stack pointer, %fs has no thread block with a canary, and
# nothing relocates or unwinds.
MACHINE = [
    "-O2",
    "-mno-red-zone",
    "-fno-stack-protector",
    "-fno-pie",
    "-fcf-protection=none",
    "-fno-asynchronous-unwind-tables",
    "-ffunction-sections",
    "-fdata-sections",
]
# With strict aliasing, GCC 12 at -O2 frees a vector twice after `std::move(a ? b : c)` on
# std::expected values. newlib has none of those.
ALIASING = ["-fno-strict-aliasing"]
NO_RUNTIME = ["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]
STATIC_LINK = [
    "-nostdlib",
    "-static",
    "-no-pie",
    "-Wl,--build-id=none,-z,max-page-size=4096,-z,noexecstack",
]
# Without these, newlib's read() and write() count in `int`.
WIDE_TRANSFERS = ["-D_READ_WRITE_RETURN_TYPE=long", "-D_READ_WRITE_BUFSIZE_TYPE=__SIZE_TYPE__"]
NOT_LINUX = ["-U__linux__", "-U__linux", "-Ulinux", "-U__gnu_linux__"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def base(verbose: bool) -> Any:
    """What they all share, the compilation database included."""
    env = Environment(
        tools=["gcc", "g++", "gnulink", "ar", "gas", "compilation_db"],
        ENV={name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ},
        CPPPATH=["#libl4/include", "#", "#build/generated"],
        CCFLAGS=[DEBUG, "-pipe", *WARNINGS],
        CFLAGS=["-std=gnu17"],
        CXXFLAGS=["-std=gnu++2b"],
        PYTHON=Literal(sys.executable),  # One word, even with spaces in the checkout's path.
    )
    # pip lends a wheel's build its dependencies through PYTHONPATH.
    env["ENV"]["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    env.PrependENVPath("PYTHONPATH", env.Dir("#host").abspath)
    if not verbose:
        for step in ("CC", "CXX", "AS", "ASPP"):
            env[f"{step}COMSTR"] = "compile $SOURCE"
        env.Replace(LINKCOMSTR="link $TARGET", ARCOMSTR="archive $TARGET")
        env.Replace(STRIPCOMSTR="strip $TARGET")
    env.Replace(ARFLAGS=["rcs"], RANLIBCOM="")
    return env


def _cross(parent: Any) -> Any:
    env = parent.Clone(
        CC=f"{PREFIX}gcc",
        CXX=f"{PREFIX}g++",
        LINK=f"{PREFIX}gcc",
        AS=f"{PREFIX}as",
        AR=f"{PREFIX}ar",
        OBJCOPY=f"{PREFIX}objcopy",
        STRIP=f"{PREFIX}strip",
        REGISTERS=["-mgeneral-regs-only"],
    )
    env.Append(
        CCFLAGS=[*MACHINE, *ALIASING, "$REGISTERS"], CXXFLAGS=NO_RUNTIME, LINKFLAGS=STATIC_LINK
    )
    return env


def _compiler_headers() -> list[str]:
    """The compiler's C++ header folders, then its own C headers; none of glibc's."""
    query = [f"{PREFIX}g++", "-xc++", "-E", "-v", os.devnull]
    report = subprocess.run(query, capture_output=True, text=True, check=True).stderr
    folders = [os.path.normpath(line[1:]) for line in report.splitlines() if line.startswith(" /")]
    return [name for name in folders if Path(name).is_dir() and ("c++" in name or "/gcc" in name)]


def bare(parent: Any) -> Any:
    """Freestanding, with no C library: the kernel, sigma0 and bare root tasks."""
    env = _cross(parent)
    env.Append(CCFLAGS=["-ffreestanding"])
    return env


def guest(parent: Any) -> Any:
    """Servers and apps: newlib, and libstdc++'s headers."""
    env = _cross(parent)
    headers = _compiler_headers()
    cxx = [folder for folder in headers if "c++" in folder]
    builtin = [folder for folder in headers if folder not in cxx]
    glue = "libl4/libc/include"
    newlib.ensure(
        PREFIX,
        [*MACHINE, *WIDE_TRANSFERS, "-nostdinc", *(f"-isystem{folder}" for folder in builtin)],
        Path(env.Dir(f"#{glue}").abspath),
        Path(env.Dir("#build/newlib").abspath),
    )
    # libstdc++ reaches the C library with #include_next, so the order matters. The project's
    # folders are in CPPPATH too, for SCons to scan; the compiler ignores that second mention.
    c_library = ["libfs/client/posix/include", "build/newlib/include", *builtin]
    env.Append(
        CPPPATH=[f"#{glue}", "#libfs/client/posix/include"],
        CPPDEFINES=["__baklava__", "_DEFAULT_SOURCE", "_POSIX_TIMERS", "_POSIX_MONOTONIC_CLOCK"],
        CCFLAGS=["-nostdinc", *WIDE_TRANSFERS, *NOT_LINUX],
        CFLAGS=[f"-isystem{folder}" for folder in [glue, *c_library]],
        CXXFLAGS=[f"-isystem{folder}" for folder in [glue, *cxx, *c_library]],
    )
    return env


def hosted(parent: Any) -> Any:
    """The host's compiler, for the product's programs that run there."""
    env = parent.Clone()
    hardening = ["-D_FORTIFY_SOURCE=2", "-D_GLIBCXX_ASSERTIONS", "-fstack-protector-strong"]
    env.Append(CCFLAGS=["-O2", *ALIASING, *hardening], LINKFLAGS=["-Wl,-z,relro,-z,now"])
    return env


def sanitized(parent: Any) -> Any:
    """The host's compiler with ASan and UBSan, for tests of logic that knows nothing of IPC."""
    env = parent.Clone()
    env.Append(CCFLAGS=["-O1", *SANITIZERS], LINKFLAGS=SANITIZERS)
    return env
