"""The construction environments that SConscripts import."""

import os
import sys
from typing import Any

from SCons.Environment import Environment
from SCons.Subst import Literal

import newlib
from target import GLUE, MACHINE, PREFIX, WIDE_TRANSFERS, compiler_headers

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]

# Lines and functions are enough for a crash report, and variables make the build much slower.
DEBUG = "-g" if os.environ.get("BAKLAVA_DEBUG") else "-g1"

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


def bare(parent: Any) -> Any:
    """Freestanding, with no C library: the kernel, sigma0 and bare root tasks."""
    env = _cross(parent)
    env.Append(CCFLAGS=["-ffreestanding"])
    return env


def guest(parent: Any) -> Any:
    """Servers and apps: newlib, and libstdc++'s headers."""
    env = _cross(parent)
    cxx, builtin = compiler_headers()
    newlib.ensure()
    # libstdc++ reaches the C library with #include_next, so the order matters. The project's
    # folders are in CPPPATH too, for SCons to scan; the compiler ignores that second mention.
    c_library = ["libfs/client/posix/include", "build/newlib/include", *builtin]
    env.Append(
        CPPPATH=[f"#{GLUE}", "#libfs/client/posix/include"],
        # SCons can't follow a C source through newlib's headers to those that configure it.
        C_LIBRARY=["#build/newlib/stamp"],
        CPPDEFINES=["__baklava__", "_DEFAULT_SOURCE"],
        LINKFLAGS=["-Wl,--eh-frame-hdr,--build-id=sha1"],
        CCFLAGS=["-nostdinc", *WIDE_TRANSFERS, *NOT_LINUX],
        CFLAGS=[f"-isystem{folder}" for folder in [GLUE, *c_library]],
        CXXFLAGS=[f"-isystem{folder}" for folder in [GLUE, *cxx, *c_library]],
    )
    return env


def hosted(parent: Any) -> Any:
    """The host's compiler, for the product's programs that run there."""
    env = parent.Clone(JOINS=True)
    hardening = ["-D_FORTIFY_SOURCE=2", "-D_GLIBCXX_ASSERTIONS", "-fstack-protector-strong"]
    env.Append(CCFLAGS=["-O2", *ALIASING, *hardening], LINKFLAGS=["-Wl,-z,relro,-z,now"])
    return env


def sanitized(parent: Any) -> Any:
    """ASan and UBSan, for tests of logic that knows nothing of IPC.

    clang compiles these in half of GCC's time, and has the counters that libFuzzer needs.
    """
    env = parent.Clone(
        CC="clang-19",
        CXX="clang++-19",
        OPTIMIZATION="-O0",
        JOINS=True,
        # These take a third of the compile time. ASan finds what most of them would.
        UNCHECKED="-fno-sanitize=alignment,function,null,object-size,vptr",
        COVERAGE="-fsanitize-coverage=inline-8bit-counters,pc-table",
        # With times in it, a header that was rewritten unchanged would pass for another file.
        PRECOMPILING=["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"],
    )
    defines = ["-D_GLIBCXX_ASSERTIONS", "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS"]
    env.Append(
        CCFLAGS=["$OPTIMIZATION", "$COVERAGE", *SANITIZERS, "$UNCHECKED", *defines],
        # SCons knows when a header has changed. clang would go by its time and its absolute path.
        CXXFLAGS=["-Xclang", "-fno-validate-pch"],
        LINKFLAGS=SANITIZERS,
    )
    return env
