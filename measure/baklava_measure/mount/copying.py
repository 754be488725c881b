"""`get` and `put` of a tree of 1 GiB, beside mcopy. Each system's copies are checked."""

import os
import random
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava.messages import say
from baklava.sizes import KIB, MIB

from ..programs import run
from . import figures
from .figures import Figures, Quantity
from .systems import COPYING, MCOPY
from .volumes import FAT

NAME = "copy"  # for --only
ROUNDS = 5
TREE = "tree"

# The path of each, how many there are, and their mean size.
CONTENTS = (
    ("Documents/Folder {folder:02}/Letter {number:04}.txt", 2048, 32 * KIB),
    ("Photos/Album {folder:02}/IMG_{number:04}.JPG", 128, 3584 * KIB),
    ("Videos/Clip {number}.mp4", 4, 128 * MIB),
)
FILES_IN_FOLDER = 64


def make_tree(top: Path) -> int:
    """Gives its bytes. Sizes come in pairs, as far below the mean as above it."""
    noise = random.Random(0)
    for pattern, count, mean in CONTENTS:
        spreads = [noise.randrange(mean * 3 // 4) for _ in range(count // 2)]
        for number, size in enumerate(mean + sign * each for each in spreads for sign in (1, -1)):
            path = top / pattern.format(folder=number // FILES_IN_FOLDER, number=number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(noise.randbytes(size))
    return sum(count * mean for _, count, mean in CONTENTS)


def _command(system: str, verb: str, image: Path, source: str, target: str) -> list[str | Path]:
    if system == COPYING:
        return [sys.executable, "-Pm", "baklava", verb, "--accel", "tcg", image, source, target]
    paths = (source, f"::{target}") if verb == "put" else (f"::{source}", target)
    return ["mcopy", "-s", "-m", "-i", image, *paths]


def _seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def _round(system: str, tree: Path, size: int) -> dict[Quantity, float]:
    with TemporaryDirectory(dir=tree.parent) as folder:
        image, out = Path(folder, "card.img"), Path(folder, "out")
        run("mkfs.fat", "-C", "-F", "32", image, str(max(2 * size, 64 * MIB) // KIB))
        out.mkdir()
        run("sync", "--file-system", folder)  # So that nobody pays for what came before.
        put = _seconds(*_command(system, "put", image, os.fspath(tree), "/"))
        flush = _seconds("sync", "--data", image)
        get = _seconds(*_command(system, "get", image, f"/{TREE}", os.fspath(out)))
        run("diff", "--recursive", "--brief", tree, out / TREE)
        shutil.rmtree(out)
        FAT.check(image)
    return {figures.PUT: put, figures.PUT_DURABLY: put + flush, figures.GET: get}


def measure(found: Figures, beside_mcopy: bool, quick: bool) -> None:
    rounds = 1 if quick else ROUNDS
    with TemporaryDirectory() as folder:
        size = make_tree(tree := Path(folder, TREE))
        for number in range(1, rounds + 1):
            for system in (COPYING, MCOPY) if beside_mcopy else (COPYING,):
                say(f"[{number}/{rounds}] get and put: {system}")
                found.add(system, _round(system, tree, size))
