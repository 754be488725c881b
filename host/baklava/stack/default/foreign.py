"""Words for a format that the guest knows by name, and no server opens."""

import itertools
import os
import re
from pathlib import Path

from baklava.messages import printable, quoted_path
from baklava.stack.reports import Volume


def _free_name(image: Path) -> Path:
    """In the current folder. The command would replace a file that is there."""
    stem = image.stem.removesuffix(".img")
    names = (f"{stem}{f'-{count}' * (count > 1)}.img" for count in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def describe(volume: Volume, file: Path | None = None) -> str:
    """Completes "it is ...". With the host `file` that is all of the volume, it ends with a command
    that can be pasted. libfs/block/foreign.cc has the form that the guest gives."""
    what, _, remedy = printable(volume.foreign or "").partition("; ")
    text = f"{what}, which Baklava does not open"
    if not (file and (match := re.fullmatch(r"`(.*)` (.*)", remedy))):
        return text
    paths = {"IMAGE": quoted_path(file), "OUT": quoted_path(_free_name(file))}
    command = " ".join(paths.get(word, word) for word in match[1].split())
    return f"{text}; this {match[2]}: {command}"
