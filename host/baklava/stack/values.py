"""Names, places and paths, as stack files write them. Each ValueError says what is wrong."""

import re
from dataclasses import dataclass

MAX_NAME_BYTES = 255
NAME = re.compile(r"\w[\w.-]*")
ALL_BRANCHES = "*"  # In place of a branch's name: each is then a directory.


@dataclass(frozen=True)
class Place:
    """What a server or app is on: another server's root, or a path in its tree."""

    server: str
    path: str = ""

    def __str__(self) -> str:
        return f"{self.server}:{self.path}" if self.path else self.server


def names_of(path: str, ignore_case: bool = False) -> list[str]:
    return [name.lower() if ignore_case else name for name in path.split("/") if name]


def filled_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    if not value:
        raise ValueError("is empty")
    return value


def guest_path(path: str) -> str:
    if "\\" in path:
        raise ValueError(f"'{path}' has a backslash; separate names with '/'")
    if not path.startswith("/"):
        raise ValueError(f"'{path}' must start with '/'")
    if {".", ".."} & set(path.split("/")):
        raise ValueError(f"'{path}' must not contain '.' or '..'")
    return path


def branch_name(name: str) -> str:
    """The volume has rules of its own. Here it only has to be one name of a path."""
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} can't be the name of a branch")
    return name


def path_pattern(path: str) -> str:
    """Refuses what looks as if it covers a tree but doesn't, as a denial would then fail open."""
    guest_path(path)
    if path.endswith("/") and (bare := path.rstrip("/")):
        tree = bare.removesuffix("/**") + "/**"
        raise ValueError(f"'{path}' must not end with '/'; '{tree}' covers all that is in it")
    if any("**" in name and name != "**" for name in path.split("/")):
        raise ValueError(f"'{path}' has '**' inside a name; it stands alone, as in '/x/**/*.jpg'")
    return path


def parse_place(value: object) -> Place:
    server, colon, path = filled_text(value).partition(":")
    return Place(server, guest_path(path).rstrip("/") if colon else "")


def parse_utc_offset(value: object) -> int:
    if str(value) in ("0", "Z", "UTC"):
        return 0
    match = re.fullmatch(r"([+-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?", str(value))
    if not match or not isinstance(value, str):
        raise ValueError(f'{value!r} is not an offset from UTC; write one such as "+02:00"')
    seconds = int(match[2]) * 3600 + int(match[3] or 0) * 60
    return -seconds if match[1] == "-" else seconds
