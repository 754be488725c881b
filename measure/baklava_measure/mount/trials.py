"""The files that every system serves, and the timed work on them. Each result is checked."""

import hashlib
import os
import random
import subprocess
import time
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.sizes import KIB, MIB

from ..programs import PATIENCE, run

LARGE, LARGE_SIZE = "large.bin", 64 * MIB
TREE, DIRECTORIES, FILES_EACH = "tree", 20, 100
POSTMARK_FILES, TRANSACTIONS = 500, 1000


def make_files(folder: Path) -> None:
    noise = random.Random(0)
    for directory in range(DIRECTORIES):
        parent = folder / TREE / f"Album {directory:02}"
        parent.mkdir(parents=True)
        for file in range(FILES_EACH):
            (parent / f"Picture {file:03}.jpeg").write_bytes(noise.randbytes(KIB))
    (folder / LARGE).write_bytes(noise.randbytes(LARGE_SIZE))


def warm_copy(source: Path, copy: Path) -> None:
    """Leaves the copy's bytes in the host's page cache, with none waiting to be written."""
    with source.open("rb") as reader, copy.open("wb", buffering=0) as writer:
        while block := reader.read(MIB):
            if block == bytes(MIB):
                writer.seek(MIB, os.SEEK_CUR)
            else:
                writer.write(block)
        writer.truncate()
        os.fsync(writer.fileno())


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def read_large(directory: Path, files: Path) -> float:
    """Bytes a second, from open to close."""
    buffer, total = bytearray(b"\xff") * MIB, 0
    start = time.perf_counter()
    with (directory / LARGE).open("rb", buffering=0) as file:
        while count := file.readinto(buffer):
            total += count
    seconds = time.perf_counter() - start
    if total != LARGE_SIZE or _digest(directory / LARGE) != _digest(files / LARGE):
        raise BaklavaError(f"{LARGE} was read wrongly", Status.FAILURE)
    return total / seconds


def save_one(directory: Path) -> None:
    """So that the volume has loaded what it needs to allocate and to commit."""
    with (directory / "saved").open("wb", buffering=0) as file:
        file.write(bytes(4 * KIB))
        os.fsync(file.fileno())


def list_tree(directory: Path) -> float:
    """Seconds."""
    start = time.perf_counter()
    listing = run("ls", "-lRn", directory / TREE, environment={**os.environ, "LC_ALL": "C"})
    seconds = time.perf_counter() - start
    files = [line for line in listing.splitlines() if line.startswith("-")]
    if [line.split()[4] for line in files] != [str(KIB)] * DIRECTORIES * FILES_EACH:
        raise BaklavaError("ls -lR listed the files wrongly", Status.FAILURE)
    return seconds


def postmark(directory: Path) -> float:
    """Transactions a second.

    PostMark's own clock has whole seconds. It flushes the title of each phase just before it starts
    that phase, so the transactions lie between the arrival of two titles.
    """
    script = f"set number {POSTMARK_FILES}\nset transactions {TRANSACTIONS}\nrun\nquit\n"
    titles = b"Performing transactions", b"Deleting files"
    arrivals: dict[bytes, float] = {}
    output = b""
    with subprocess.Popen(
        ["timeout", "--foreground", str(PATIENCE), "postmark"],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(script.encode())
        while part := process.stdout.read(4 * KIB):
            now = time.perf_counter()
            output += part
            arrivals = {title: now for title in titles if title in output} | arrivals
    # After a call that failed, PostMark says so and goes on.
    if process.returncode != 0 or b"Error" in output or len(set(arrivals.values())) != len(titles):
        raise BaklavaError(f"PostMark failed\n{output.decode(errors='replace')}", Status.FAILURE)
    return TRANSACTIONS / (arrivals[titles[1]] - arrivals[titles[0]])
