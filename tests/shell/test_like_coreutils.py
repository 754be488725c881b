"""One script runs in the guest and under bash, on equal trees."""

import grp
import os
import pwd
import random
import re
import subprocess
from pathlib import Path

from support import ENVIRONMENT, Image

FILES = {
    "a.txt": b"alpha\n",
    "b.txt": b"beta\r\n\x10\x04\x00\n",
    "big.bin": random.Random(1).randbytes(1_300_001),
    "café.text": "crème\n".encode(),
    "two words.txt": b"2\n",
    "zero": b"",
    ".hidden": b"h\n",
    "docs/one.txt": b"1\n",
    "docs/Zed.txt": b"z\n",
    "docs/sub/deep.txt": b"deep\n",
    "empty": None,
}
LINES = Path(__file__).with_name("like_coreutils.sh").read_text(encoding="utf-8").splitlines()
COMMANDS = [line for line in LINES if line and not line.startswith("#")]
SCRIPT = "".join(f"echo @@@\n2>&1 {command} || echo failed\n" for command in COMMANDS)

# The shell has the words of coreutils 9.1. These bring both it and 9.7 to the same.
REWORDED = [
    (r"(with non-directory) '.*'", r"\1"),
    (r"cannot move '.*' to ('.*': Directory not empty)", r"cannot overwrite \1"),
    (r"(dd: .*)‘(.*)’", r"\1'\2'"),
]


def make_tree(top):
    for name, contents in FILES.items():
        (top / name if contents is None else (top / name).parent).mkdir(parents=True, exist_ok=True)
        if contents is not None:
            (top / name).write_bytes(contents)
    (top / "old.txt").write_bytes(bytes(1500))
    os.utime(top / "old.txt", (1_000_000_000, 1_000_000_000))


def read_tree(top):
    return {
        str(path.relative_to(top)): None if path.is_dir() else path.read_bytes()
        for path in top.rglob("*")
    }


def by_command(output: bytes):
    """find's order is the directory's own, and the host has other owners."""
    owners = f" {pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name} "
    text = re.sub(r"bash: line \d+: ", "", output.decode()).replace(owners, " root root ")
    for pattern, replacement in REWORDED:
        text = re.sub(pattern, replacement, text)
    return [
        (command, sorted(part.splitlines()) if command.startswith("find") else part)
        for command, part in zip(COMMANDS, text.split("@@@\n")[1:], strict=True)
    ]


def on_host(top):
    run = subprocess.run(
        ["bash", "-c", SCRIPT], cwd=top, env=ENVIRONMENT, capture_output=True, check=True
    )
    return by_command(run.stdout)


def test_commands_print_and_do_what_coreutils_does(baklava, make_image, tmp_path):
    top = tmp_path / "top"
    mask = os.umask(0o022)
    make_tree(top)
    os.umask(mask)
    card = make_image()
    card.mtools("mcopy", "-s", "-m", top, "::/")
    out = Image(tmp_path / "out.img")

    run = baklava.shell("cd /top", SCRIPT, options=["--image", card, "--save", out])

    pairs = zip(by_command(run.stdout), on_host(top), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
    assert out.tree("/top") == read_tree(top)
    out.fsck()
