"""Adds names, files and lines to the backtraces that the root task writes to the log.

The guest gives addresses, a build ID, and the mangled names that it could find. Any task can forge
those lines, so they choose only among programs that the user has named, and binutils gets nothing
of the guest's but numbers, in a process with limits. So the guest's own names stay mangled.
"""

import os
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from baklava import debian, locations
from baklava.messages import printable

MAX_LINES = 40
MAX_LINE_BYTES = 1000
MAX_INLINED = 8
MAX_NAME = 200
TOOL_SECONDS = 10
TOOL_SECONDS_IN_ALL = 60  # After that, backtraces stay as the guest gave them.
TOOL_MEMORY = 1 << 30

PREFIX = "root:   "
_LINE = re.compile(rb"root:   (#\d+ 0x[ -~]+|and more calls|build ID \w+)\Z")
_CALL = re.compile(r"(#\d+) (0x[0-9a-f]{1,16})(?: in ([\w.?]+))?( \(\d+ times\))?")

# Gives the contents of each program that may have run.
Programs = Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Place:
    function: str
    source: str = ""


def contents_of(programs: Iterable[Path]) -> Iterator[bytes]:
    """A built-in program is stripped, and has its symbols elsewhere."""
    in_any_stack = [locations.PROGRAMS / name for name in ("shell", "console")]
    for program in dict.fromkeys([*programs, *in_any_stack]):
        is_built_in = program.parent == locations.PROGRAMS
        try:
            yield (locations.SYMBOLS / program.name if is_built_in else program).read_bytes()
        except OSError:  # It was removed during the run.
            continue


def _tool(name: str) -> str | None:
    return shutil.which(debian.COMPILER_PREFIX + name) or shutil.which(name)


def _limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (TOOL_MEMORY, TOOL_MEMORY))


def _source(place: str) -> str:
    file, _, line = place.partition(" (discriminator")[0].rpartition(":")
    if not line.isdigit() or line == "0":
        return ""
    path = os.path.normpath(file)
    for folder in locations.ROOT, os.path.realpath("/proc/self/cwd"):  # It may be gone.
        path = path.removeprefix(f"{folder}/")
    return f"{path}:{line}"


class Backtraces:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._unfinished = b""
        self._lines: list[str] = []
        self._seconds_left: float = TOOL_SECONDS_IN_ALL

    def hear(self, log: bytes) -> bytes:
        """Gives the text of each backtrace that this piece of the log completes."""
        *lines, rest = (self._unfinished + log).split(b"\n")
        self._unfinished = rest[-MAX_LINE_BYTES:]
        shown: list[str] = []
        for match in filter(None, (_LINE.search(line[-MAX_LINE_BYTES:]) for line in lines)):
            if (text := match[1].decode()).startswith("build ID "):
                shown += self._explain(self._lines, text.removeprefix("build ID "))
                self._lines = []
            else:
                self._lines = [*self._lines, text][:MAX_LINES]
        return "".join(f"{PREFIX}{printable(line)}\n" for line in shown).encode()

    def _explain(self, lines: Sequence[str], build_id: str) -> Iterator[str]:
        calls = [call for line in lines if (call := _CALL.fullmatch(line))]
        found = self._locate(build_id, [call[2] for call in calls])
        places = [found.get(int(call[2], 16)) or [Place(call[3] or "")] for call in calls]
        names = self._demangle([place.function for each in found.values() for place in each])
        # What lies beneath main is the runtime's.
        mains = [index for index, each in enumerate(places) if each[-1].function == "main"]
        for call, each in zip(calls[: mains[-1] + 1 if mains else None], places, strict=False):
            for depth, place in enumerate(each):
                words = [" " * len(call[1]), "inlined"] if depth else [call[1], call[2]]
                name = names.get(place.function, place.function)
                words += ["in", name[:MAX_NAME] + "..." * (len(name) > MAX_NAME)] if name else []
                words += ["at", place.source] if place.source else []
                yield " ".join(words) + ("" if depth else call[4] or "")
        if "and more calls" in lines:
            yield "and more calls"
        if not _tool("addr2line"):
            yield "install binutils to see functions, files and lines"

    def _run(self, tool: str, arguments: Sequence[str], files: Sequence[int] = ()) -> list[str]:
        """Gives its lines, or none if it is missing, fails or is slow."""
        if not (program := _tool(tool)) or self._seconds_left <= 0:
            return []
        began = time.monotonic()
        try:
            done = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TOOL_SECONDS,
                pass_fds=files,
                preexec_fn=_limit_memory,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return []
        finally:
            self._seconds_left -= time.monotonic() - began
        return done.stdout.decode(errors="replace").splitlines()

    def _locate(self, build_id: str, addresses: Sequence[str]) -> dict[int, list[Place]]:
        """For each address that the program knows: where it is, and what that is inlined in."""
        if not (
            addresses and self._seconds_left > 0 and re.fullmatch("([0-9a-f]{2}){8,}", build_id)
        ):
            return {}
        began, note = time.monotonic(), b"GNU\0" + bytes.fromhex(build_id)
        program = next((each for each in self._programs() if note in each), None)
        self._seconds_left -= time.monotonic() - began
        if not program:
            return {}
        with os.fdopen(os.memfd_create("program"), "wb") as file:
            file.write(program)
            file.flush()
            options = ["-afi", "-e", f"/proc/self/fd/{file.fileno()}"]
            lines = iter(self._run("addr2line", [*options, *addresses], [file.fileno()]))
        found: dict[int, list[Place]] = {}
        places: list[Place] = []
        for line in lines:
            if re.fullmatch("0x[0-9a-f]+", line):
                places = found[int(line, 16)] = []
            elif (source := next(lines, "")) and line != "??":
                places[MAX_INLINED:] = []
                places.append(Place(line[:MAX_LINE_BYTES], _source(source[:MAX_LINE_BYTES])))
        return found

    def _demangle(self, functions: Sequence[str]) -> dict[str, str]:
        mangled = [name for name in dict.fromkeys(functions) if re.fullmatch(r"_Z[\w.]+", name)]
        plain = self._run("c++filt", ["--no-params", *mangled]) if mangled else []
        return dict(zip(mangled, plain, strict=False))


def command(programs: Iterable[Path]) -> list[str]:
    """Takes one backtrace's lines as a further argument, and prints them explained."""
    paths = dict.fromkeys(str(program.absolute()) for program in programs)
    return [sys.executable, "-P", "-m", __name__, *paths]


if __name__ == "__main__":
    explainer = Backtraces(lambda: contents_of(map(Path, sys.argv[1:-1])))
    sys.stdout.buffer.write(explainer.hear(os.fsencode(sys.argv[-1])))
