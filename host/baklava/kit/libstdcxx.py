"""The compiler's libstdc++ and unwinder, fitted to newlib for users' C++.

They were compiled against glibc. Each function that they want of it is renamed, from NAME to
glibc_NAME, unless it is known to be the same here. libl4/libc/hosted defines those that can be
given, so whatever needs another fails to link, and can't misread a structure or a constant.

The library must match the compiler's headers, so it is made where it is used: a wheel may have been
built with another GCC.
"""

import hashlib
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava import debian, locations

THE_SAME = re.compile(
    r"_Z.*|_ITM_.*|_GLOBAL_OFFSET_TABLE_|__dso_handle|__cxa_.*|__tls_get_addr|__.*[dt][fi][234]|"
    r"__libc_single_threaded|__stack_chk_fail|__(mem|str|s?n?printf|vsnprintf)[a-z]*_chk|"
    r"pthread_(once|mutex_(un)?lock|cond_(wait|broadcast)|[gs]etspecific|key_(create|delete))|"
    r"abort|atexit|(secure_)?getenv|(m|c|re|aligned_)alloc|posix_memalign|free|"
    r"w?mem(chr|cmp|cpy|move|set)|str(n?cmp|n?cpy|len|chr|str|spn|dup|error|error_r|toul)|"
    r"wcs(len|cmp|nrtombs)|mb(rtowc|sn?rtowcs)|wcrtomb|btowc|wctob|isspace|frexpl|fe[gs]etround|"
    r"f(close|dopen|flush|ileno|open|printf|put[cs]|read|write)|(un)?getw?c|putw?c|setvbuf|"
    r"sprintf|vsnprintf|read|writev?|lseek|close|ioctl|getentropy|arc4random"
)

# The task runtime has the threads and the clocks. The others are bound to glibc's structures.
LEFT_OUT = re.compile(
    r"(atexit_thread|chrono|compatibility-.*|condition_variable|futex|guard|mutex|thread|"
    r"emutls|tzdb|(cow-)?fs_(dir|ops))\.o"
)


def _fit(archives: list[Path], library: Path) -> None:
    """Several may do this at once."""
    with TemporaryDirectory(dir=library.parent) as work:

        def run(tool: str, *arguments: str | Path) -> str:
            command = [debian.COMPILER_PREFIX + tool, *arguments]
            return subprocess.check_output(command, cwd=work, text=True)

        for archive in archives:
            run("ar", "x", archive)
        members = sorted(path for path in Path(work).iterdir() if not LEFT_OUT.fullmatch(path.name))
        run("ar", "rcS", "all.a", *members)
        names = ("--quiet", "--extern-only", "--format=just-symbols", "all.a")
        wanted = {*run("nm", "-u", *names).split()} - {*run("nm", "--defined-only", *names).split()}
        renamed = (f"{name} glibc_{name}\n" for name in wanted if not THE_SAME.fullmatch(name))
        Path(work, "names").write_text("".join(sorted(renamed)))
        run("objcopy", "--strip-debug", "--redefine-syms=names", "all.a")
        run("ar", "s", "all.a")
        Path(work, "all.a").replace(library)


def _cache() -> Path:
    if not locations.INSTALLED:
        return locations.ROOT / "build"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "baklava").absolute()


def folder() -> Path:
    """Has libfitted-c++.a, which the kit's libstdc++.a names."""
    query = [debian.compiler("g++"), "-print-file-name=libstdc++.a"]
    original = Path(subprocess.check_output(query, text=True).strip()).absolute()
    archives = [original, original.with_name("libgcc_eh.a")]
    inputs = [(path, path.stat().st_mtime) for path in archives], Path(__file__).read_bytes()
    place = _cache() / "libstdc++" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    if not (place / "libfitted-c++.a").exists():
        place.mkdir(parents=True, exist_ok=True)
        _fit(archives, place / "libfitted-c++.a")
    return place
