"""What newlib and the project's own guest code must agree on."""

import functools
import os
import subprocess
from pathlib import Path

PREFIX = os.environ.get("CROSS_COMPILE", "x86_64-linux-gnu-")
GLUE = "libl4/libc/include"

# The kernel may write below a user's stack pointer, and nothing relocates. Most threads have no
# block at %fs, with a canary; on Pistachio only its first words can be reached through %fs. The
# unwind tables are for a crash's backtrace.
MACHINE = [
    "-O2",
    "-mno-red-zone",
    "-fno-stack-protector",
    "-fno-pie",
    "-fcf-protection=none",
    "-mno-tls-direct-seg-refs",
    "-fasynchronous-unwind-tables",
    "-ffunction-sections",
    "-fdata-sections",
]
# Without these, newlib's read() and write() count in `int`.
WIDE_TRANSFERS = ["-D_READ_WRITE_RETURN_TYPE=long", "-D_READ_WRITE_BUFSIZE_TYPE=__SIZE_TYPE__"]


@functools.cache
def compiler_headers() -> tuple[list[str], list[str]]:
    """The compiler's C++ header folders, and its own C headers; none of glibc's."""
    query = [f"{PREFIX}g++", "-xc++", "-E", "-v", os.devnull]
    report = subprocess.run(query, capture_output=True, text=True, check=True).stderr
    folders = [os.path.normpath(line[1:]) for line in report.splitlines() if line.startswith(" /")]
    folders = [name for name in folders if Path(name).is_dir()]
    cxx = [name for name in folders if "c++" in name]
    return cxx, [name for name in folders if "/gcc" in name and name not in cxx]
