"""Which host file an image means by the name of its backing file.

The name comes from the image, so no system call ever gets it: even a `stat` would tell whether a
file exists, or start an automounter. It is compared as text with the files that the user has named,
and the path that is opened is the user's.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from baklava import host_files
from baklava.errors import BaklavaError, Status
from baklava.messages import printable, quoted, quoted_path
from baklava.stack import base_stamp, parts
from baklava.stack.choices import Choices
from baklava.stack.reports import Backing

MAX_CHAIN = 16  # Of backing files beneath one image.
RAW = "raw"

_PROTOCOL = re.compile(r"[^/]*:")  # As QEMU tells "nbd:host:10809" or "json:{...}" from a path.


@dataclass(frozen=True)
class Allowed:
    file: Path
    name: str | None = None  # What images call it, if that is not its path.


def _allowed(value: str) -> Allowed:
    """From FILE or NAME=FILE. Either part may hold a "="."""
    places = [match.start() for match in re.finditer("=", value)]
    splits = [Allowed(Path(value[at + 1 :]), value[:at]) for at in places]
    whole = Allowed(Path(value))
    found = next((x for x in (whole, *splits) if os.access(x.file, os.F_OK)), [whole, *splits][-1])
    try:
        host_files.check_disk(found.file)
    except ValueError as error:
        raise BaklavaError(f"--backing: {error}") from error
    return found


def allowed_by(choices: Choices) -> list[Allowed]:
    return [_allowed(value) for value in choices.backing]


def _meant(image: Path, backing: Backing, allowed: Sequence[Allowed]) -> Path | None:
    """A relative name starts beside the image: beside the link to it, as in QEMU, or else beside
    the file."""
    for each in allowed:
        if each.name == backing.name:
            return each.file
    if _PROTOCOL.match(backing.name):
        return None
    for folder in image.parent.resolve(), image.resolve().parent:
        meant = Path(os.path.normpath(folder / backing.name))
        for file in (each.file for each in allowed if each.name is None):
            as_typed = Path(os.path.normpath(file.absolute()))
            if meant in (as_typed, file.parent.resolve() / file.name, file.resolve()):
                return file
    return None


def _refusal(image: Path, backing: Backing, why: str) -> BaklavaError:
    message = f"{image} names the backing file '{printable(backing.name)}', {why}"
    return BaklavaError(message, Status.FAILURE)


def _as_moved(backing: Backing, file: Path) -> str:
    return f"--backing {quoted(f'{backing.name}={file}')}"


def find(chain: Sequence[Path], backing: Backing, choices: Choices) -> Path:
    """The backing file of the last of `chain`."""
    image, allowed = chain[-1], allowed_by(choices)
    above = [each for each in (choices.overlay, *chain) if each and each.exists()]
    found = _meant(image, backing, [*allowed, *map(Allowed, above)])
    if found and any(map(found.samefile, above)):
        raise _refusal(image, backing, "so the chain of images loops")
    if len(chain) > MAX_CHAIN:
        raise _refusal(image, backing, f"so the chain has more than {MAX_CHAIN} backing files")
    if found:
        base_stamp.check(image, found)
        return found
    # A file of the same name may well be another one of the chain, so that takes the user's word.
    unused = [each.file for each in allowed if not any(map(each.file.samefile, above))]
    if namesake := next((each for each in unused if each.name == Path(backing.name).name), None):
        remedy = f"if {namesake} is that file, give {_as_moved(backing, namesake)}"
    elif _PROTOCOL.match(backing.name):
        remedy = f"if you have a copy of it, add {_as_moved(backing, Path('FILE'))}"
    else:
        remedy = (
            f"if it may read that file, add --backing {quoted_path(image.parent / backing.name)}"
        )
    raise _refusal(image, backing, f"which no --backing allows; {remedy}")


def check_overlay(overlay: Path, backing: Backing, image: Path, choices: Choices) -> None:
    """On another image its changes would be garbage."""
    found = _meant(overlay, backing, [Allowed(image), *allowed_by(choices)])
    if not (found and found.samefile(image)):
        remedy = "" if found else f"; if that is the same file, add {_as_moved(backing, image)}"
        raise _refusal(overlay, backing, f"so it is no --overlay of {image}{remedy}")


def is_wrapped(image: Path, backing: Backing) -> bool | None:
    """Whether the backing file is declared to be such an image itself. None if it isn't said."""
    wrapper = parts.table()["overlay"]
    if backing.format not in (None, RAW, wrapper):
        why = f"whose format is {printable(backing.format or '')}, not {RAW} or {wrapper}"
        raise _refusal(image, backing, f"{why}; `qemu-img convert -O raw` flattens the chain")
    return None if backing.format is None else backing.format == wrapper


def name_for(overlay: Path, image: Path) -> str:
    """Relative where the two share a folder, so that they can be moved together."""
    if image.is_block_device():
        return str(image.absolute())  # A link in /dev/disk outlasts the name that it leads to.
    folder, file = overlay.resolve().parent, image.resolve()
    if os.path.commonpath([folder, file]) == "/":
        return str(file)
    name = os.path.relpath(file, folder)
    return f"./{name}" if _PROTOCOL.match(name) else name
