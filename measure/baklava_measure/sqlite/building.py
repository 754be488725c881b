"""Builds programs with SQLite's amalgamation, for Baklava or for Linux, under build/sqlite."""

import fcntl
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava import debian
from baklava.kit import driver
from baklava.locations import ROOT
from baklava.messages import say

from .. import sources
from ..programs import run

FOLDER = ROOT / "build/sqlite"
AMALGAMATION = ("sqlite3.c", "sqlite3.h", "shell.c")
LIBRARIES = ("-lpthread", "-ldl", "-lm")


@dataclass(frozen=True)
class Toolchain:
    """Linux's programs get all of `baklava cc`'s options that shape the code, and glibc."""

    is_linux: bool

    @property
    def folder(self) -> Path:
        return FOLDER / ("linux" if self.is_linux else "baklava")

    def run_compiler(self, *arguments: str | Path, tool: str = "cc") -> None:
        words = ["-O2", f"-I{FOLDER}", f"-iquote{ROOT}", *map(str, arguments)]
        if self.is_linux:
            shaping = [word for word in driver.recipe()["always"] if word.startswith(("-f", "-m"))]
            run(debian.compiler("gcc"), *shaping, "-static", *words)
        else:
            run(*driver.command(tool, words), environment=driver.environment())

    def compile(self, source: Path, *options: str) -> Path:
        """The amalgamation takes a minute, so an object is kept for as long as its text stays."""
        folder = self.folder
        folder.mkdir(parents=True, exist_ok=True)
        tool = "cc" if source.suffix == ".c" else "c++"
        with TemporaryDirectory(dir=folder) as work:
            made = Path(work, "made")
            self.run_compiler("-E", "-P", *options, source, "-o", made, tool=tool)
            compiler = driver.identify(debian.compiler("gcc"))
            manner = f"{compiler} {driver.recipe()['always']} {options}".encode()
            digest = hashlib.sha256(manner + made.read_bytes()).hexdigest()[:16]
            kept = folder / f"{source.stem}-{digest}.o"
            if not kept.exists():
                say(f"compiling {source.name} for {'Linux' if self.is_linux else 'Baklava'}")
                self.run_compiler("-c", *options, source, "-o", made, tool=tool)
                for old in folder.glob(f"{source.stem}-*.o"):
                    old.unlink()
                made.rename(kept)
        return kept

    def link(self, program: Path, parts: Sequence[Path], tool: str = "cc") -> Path:
        """With the library, which has no setting but its defaults."""
        with _alone():
            library = self.compile(amalgamation() / "sqlite3.c")
            program.parent.mkdir(parents=True, exist_ok=True)
            self.run_compiler(*parts, library, *LIBRARIES, "-o", program, tool=tool)
        return program


BAKLAVA, LINUX = Toolchain(is_linux=False), Toolchain(is_linux=True)


@contextmanager
def _alone() -> Iterator[None]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def amalgamation() -> Path:
    """The folder with AMALGAMATION, which SQLite's own makefile joins from Debian's sources."""
    if not all((FOLDER / name).exists() for name in AMALGAMATION):
        debian.require("sqlite")
        tree = sources.fetch("sqlite3")
        FOLDER.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=FOLDER) as work:
            run("env", "-C", work, tree / "configure", "--disable-tcl", "--disable-readline")
            run("make", "-C", work, *AMALGAMATION)
            for name in AMALGAMATION:
                Path(work, name).replace(FOLDER / name)
    return FOLDER
