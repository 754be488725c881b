"""Checks that a file reads the same here as through the C preprocessor, which IDL4 uses."""

import re
from pathlib import Path

from .model import IdlError

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DIRECTIVE = re.compile(r'#include\s*"[^"]+"|#(ifndef|define)\s+\w+|#endif')


def check_directives(path: Path, text: str) -> str | None:
    """Gives the name of the file's include guard, if it has one."""
    if joined := re.search(r"\\[ \t]*$", text, re.MULTILINE):
        cause = "the line ends in a backslash, so IDL4 would join the next one to it"
        raise IdlError(path, text.count("\n", 0, joined.start()) + 1, cause)
    code = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    lines = [
        (n, " ".join(line.split())) for n, line in enumerate(code.split("\n"), 1) if line.strip()
    ]
    for number, line in lines:
        if "#" in line and not _DIRECTIVE.fullmatch(line):
            raise IdlError(path, number, "a directive needs a line of its own")
        if "--" in line and not line.startswith("#"):
            raise IdlError(path, number, "IDL4 takes '--' for one operator; put a space in it")
    guard = [(number, line) for number, line in lines if re.match("#(?!include)", line)]
    if not guard:
        return None
    name = guard[0][1].split()[-1]
    expected = [f"#ifndef {name}", f"#define {name}", "#endif"]
    if [line for _, line in guard] != expected or guard != [*lines[:2], lines[-1]]:
        cause = "an include guard is #ifndef and #define of one name first, and #endif last"
        raise IdlError(path, guard[0][0], cause)
    return name
