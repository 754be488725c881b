"""Runs the product as a user does, and judges its volumes with dosfstools and mtools."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import forked_command

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build/bin"
MIB = 1 << 20

# Set BAKLAVA_TEST_KERNEL to a Pistachio's folder to run the guest tests on that.
KERNEL = os.environ.get("BAKLAVA_TEST_KERNEL")
outlives_a_task = pytest.mark.skipif(
    bool(KERNEL), reason="Pistachio never wakes the caller of a task that ends"
)
MACHINE = ("--accel", "tcg", *(("--kernel", str(Path(KERNEL).resolve())) if KERNEL else ()))

MODES = ("auto", "string", "registers", "fpage", "window", "mapped", "ring")

# BAKLAVA_TEST_LONG=1 runs workloads, models and power cuts at full length.
LONG = bool(os.environ.get("BAKLAVA_TEST_LONG"))

# As an expected status: 1 if a kill has lost changes, and else 0.
AFTER_KILLS = object()

ENVIRONMENT = os.environ | {
    "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
    "PYTHONPATH": f"{ROOT}/host:{ROOT}/measure",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "MTOOLS_SKIP_CHECK": "1",
}


def tool(*command, **options) -> bytes:
    """Runs a host program that must succeed, and gives its output."""
    run = subprocess.run(command, env=ENVIRONMENT, capture_output=True, timeout=120, **options)
    assert run.returncode == 0, (command, run.stdout, run.stderr)
    return run.stdout


@dataclass
class Run:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode()

    @property
    def lines(self) -> list[str]:
        return self.text.splitlines()


class Baklava:
    """The command itself, without the launcher's set-up and build."""

    COMMAND = (sys.executable, "-P", "-m", "baklava")

    def __init__(self, folder: Path):
        self.folder = folder

    def __call__(self, *arguments, status=0, input=b"", timeout=120) -> Run:
        """Runs `baklava ARGUMENTS` and checks its exit status, unless `status` is None."""
        if arguments[:1] == ("run",):
            arguments = ("run", *MACHINE, "--timeout", str(timeout), *arguments[1:])
        done = forked_command.run(arguments, self.folder, ENVIRONMENT, input, timeout + 30)
        run = Run(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        assert "Traceback" not in run.stderr, run.stderr
        report = f"{run.stdout[-4000:].decode(errors='replace')}\n{run.stderr}"
        if status is AFTER_KILLS:
            status = int("has lost the changes" in run.stderr)
        assert status in (None, run.status), report
        return run

    def shell(self, *commands, options=(), **expectations) -> Run:
        """`baklava run OPTIONS -c COMMAND...`"""
        flags = [word for command in commands for word in ("-c", command)]
        return self("run", *options, *flags, **expectations)

    def script(self, *options, steps, refusals, after=()) -> Run:
        """Pipes commands to a shell. Each of `refusals` must fail with its words, and no other."""
        commands = "".join(f"{command}\n" for command in (*steps, *refusals, *after))
        run = self("run", *options, input=commands.encode(), status=None, timeout=60)
        errors = run.stderr.splitlines()
        assert len(errors) == len(refusals), run.stderr
        for error, (command, words) in zip(errors, refusals.items(), strict=True):
            assert words in error, command
        return run

    def stack(self, text: str, name="stack.toml") -> Path:
        """Writes a stack file into the folder that the command runs in."""
        path = self.folder / name
        path.write_text(text, encoding="utf-8")
        return path


@dataclass
class Image(os.PathLike):
    """A FAT volume in a host file."""

    path: Path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @classmethod
    def create(cls, path, files=None, size=16 * MIB, fat=None, mkfs=()) -> "Image":
        """`files` maps paths to bytes, or to None for an empty directory."""
        width = ["-F", str(fat)] if fat else []
        tool("mkfs.fat", "-C", *width, *mkfs, path, str(size // 1024))
        image = cls(Path(path))
        if files:
            image.add(files)
        return image

    def find(self, data: bytes) -> int:
        return self.path.read_bytes().index(data)

    def poke(self, offset: int, data: bytes):
        with self.path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    def mtools(self, command, *arguments, **options) -> bytes:
        return tool(command, "-i", self.path, *arguments, **options)

    def add(self, files):
        with tempfile.TemporaryDirectory() as folder:
            for name, contents in files.items():
                path = Path(folder, name.lstrip("/"))
                (path if contents is None else path.parent).mkdir(parents=True, exist_ok=True)
                if contents is not None:
                    path.write_bytes(contents)
            self.mtools("mcopy", "-s", "-o", *sorted(Path(folder).iterdir()), "::/")

    def read(self, name) -> bytes:
        return self.mtools("mtype", f"::{name}")

    def tree(self, directory="/") -> dict[str, bytes | None]:
        """All below `directory`, by relative path; a directory's value is None."""
        with tempfile.TemporaryDirectory() as folder:
            # mcopy finds no match for an empty root directory.
            if directory == "/" and "No files" in self.mtools("mdir", "-a", "::/").decode():
                return {}
            self.mtools("mcopy", "-s", "-n", f"::{directory}", folder)
            top = Path(folder) if directory == "/" else next(Path(folder).iterdir())
            return {
                str(path.relative_to(top)): None if path.is_dir() else path.read_bytes()
                for path in top.rglob("*")
            }

    def fsck(self):
        """Fails on any remark, since fsck.fat reports some faults and still exits with 0."""
        lines = tool("fsck.fat", "-n", self.path).decode(errors="replace").splitlines()
        assert len(lines) == 2, "\n".join(lines)
        assert re.search(r": \d+ files, \d+/\d+ clusters$", lines[1]), lines[1]
