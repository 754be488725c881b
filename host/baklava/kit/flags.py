"""Sorts the flags of `baklava build` by the step that they are for."""

from collections.abc import Sequence

from baklava.errors import BaklavaError

_TAKE_A_VALUE = {
    *("-D", "-U", "-I", "-L", "-l", "-T", "-u", "-z", "-o", "-x", "--param"),
    *("-include", "-imacros", "-isystem", "-iquote", "-idirafter"),
    *("-Xlinker", "-Xassembler", "-Xpreprocessor"),
}
_FOR_LINKING = ("-l", "-L", "-T", "-u", "-z", "-Wl,", "-Xlinker")
_CHOOSE_THE_OUTPUT = ("-o", "-x", "-M", "-E", "-S", "-fsyntax-only")


def joined(words: Sequence[str]) -> list[list[str]]:
    """Each flag with its value, if that is a word of its own."""
    groups = []
    rest = iter(words)
    for word in rest:
        groups.append([word])
        if word in _TAKE_A_VALUE:
            if (value := next(rest, None)) is None:
                raise BaklavaError(f"{word} needs a value")
            groups[-1].append(value)
        if word == "-c" or word.startswith(_CHOOSE_THE_OUTPUT):
            raise BaklavaError(f"build makes FOLDER/build/NAME; for {word}, use baklava cc")
    return groups


def for_compiling(words: Sequence[str], tool: str) -> list[str]:
    """Not libraries, nor the standard of the other language."""

    def applies(flag: str) -> bool:
        if flag.startswith("-std="):
            return ("++" in flag) == (tool == "c++")
        return flag.startswith(("-", "@")) and not flag.startswith(_FOR_LINKING)

    return [word for group in joined(words) if applies(group[0]) for word in group]
