"""`push` and `pull` through a folder. docs/results/push-and-pull.md has the method."""

import random
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava.messages import say
from baklava.sizes import KIB, MIB, format_size

from ..programs import run
from .copying import make_tree

ROUNDS = 5
CHANGES = (0, 4 * KIB, MIB, 8 * MIB, 64 * MIB)
CHANGED = "main/Documents/Folder 07/Letter 0450.txt"
_COMMAND = (sys.executable, "-Pm", "baklava")


def _seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def _baklava(verb: str, *arguments: str | Path) -> float:
    return _seconds(*_COMMAND, verb, "--accel", "tcg", *arguments)


def _bytes_in(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())


@contextmanager
def _mounted(image: Path) -> Iterator[Path]:
    (directory := image.with_suffix("")).mkdir()
    _baklava("mount", image, directory, "--branch", "*")
    try:
        yield directory
    finally:
        run(*_COMMAND, "unmount", directory)


def _rows(folder: Path, tree: Path, rounds: int) -> Iterator[tuple[str, float, float, float]]:
    """What has changed, the bytes that were sent, and the seconds of the push and of the pull."""
    ours, theirs, remote = folder / "a.store", folder / "b.store", folder / "remote"
    _baklava("create", ours, "--format", "store", "--size", "2G", "--from", tree)
    run("sync", "--file-system", folder)
    push, pull = _baklava("push", ours, remote), _baklava("pull", theirs, remote)
    yield "All, unmounted", _bytes_in(remote), push, pull
    noise = random.Random(0)
    with ExitStack() as mounts:
        here, there = (mounts.enter_context(_mounted(each)) for each in (ours, theirs))
        run("diff", "--recursive", "--brief", tree, there / "main")
        for size in CHANGES:
            samples = []
            for _ in range(rounds):
                if size:
                    (here / CHANGED).write_bytes(noise.randbytes(size))
                run("sync", here / CHANGED)
                before = _bytes_in(remote)
                push, pull = _baklava("push", here, remote), _baklava("pull", there, remote)
                samples.append((_bytes_in(remote) - before, push, pull))
                run("cmp", here / CHANGED, there / CHANGED)
            sent, push, pull = map(statistics.median, zip(*samples, strict=True))
            yield format_size(size) if size else "Nothing", sent, push, pull


def measure(quick: bool) -> None:
    print("| Files | Changed | Sent | Push, s | Pull, s |\n|---|---|--:|--:|--:|")
    for is_large in (False,) if quick else (False, True):
        with TemporaryDirectory() as name:
            tree = Path(name, "tree")
            (letter := tree / CHANGED.removeprefix("main/")).parent.mkdir(parents=True)
            size = make_tree(tree) if is_large else letter.write_bytes(bytes(4 * KIB))
            say(f"push and pull: {format_size(size)}")
            for change, sent, push, pull in _rows(Path(name), tree, 1 if quick else ROUNDS):
                cells = (
                    format_size(size),
                    change,
                    format_size(int(sent)),
                    f"{push:.2f} | {pull:.2f}",
                )
                print(f"| {' | '.join(cells)} |", flush=True)
            copy = Path(name, "copy")
            seconds = _seconds("cp", "-a", tree, copy) + _seconds("sync", "--file-system", copy)
            print(f"| {format_size(size)} | All, by `cp -a` and `sync` | | {seconds:.2f} | |")
