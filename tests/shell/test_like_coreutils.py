"""One script runs in the guest and under bash, on equal trees."""

import grp
import os
import pwd
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import ENVIRONMENT, Image, tool

FILES = {
    "a.txt": b"alpha\n",
    "b.txt": b"beta\r\n\x10\x04\x00\n",
    "big.bin": random.Random(1).randbytes(1_300_001),
    "café.text": "crème\n".encode(),
    "lines.txt": "".join(f"{number}\n" for number in range(1, 31)).encode(),
    "prose.txt": (
        "The café, then the Crème.\n\nÉté\n日本語 — 42\ttabs\n"
        "a+b (c|d) {1}\n* a$b ^\nCAFÉ\nthe the end"
    ).encode(),
    "two words.txt": b"2\n",
    "zero": b"",
    ".hidden": b"h\n",
    "docs/one.txt": b"1\n",
    "docs/Zed.txt": b"z\n",
    "docs/sub/deep.txt": b"deep\n",
    "empty": None,
}
LINKS = {
    "to_file": "a.txt",
    "to_dir": "docs",
    "dangling": "missing",
    "loop": "loop",
    "links/docs": "../docs",
    "links/only/file": "../../a.txt",
}

# The shell has the words of coreutils 9.1. These bring both it and 9.7 to the same.
REWORDED = [
    (r"(with non-directory) '.*'", r"\1"),
    (r"cannot move '.*' to ('.*': Directory not empty)", r"cannot overwrite \1"),
    (r"(dd: .*)‘(.*)’", r"\1'\2'"),
    (r"(cmp: EOF on )‘(.*)’", r"\1\2"),
]


def commands_in(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def script_of(commands):
    return "".join(f"echo @@@\n2>&1 {command} || echo failed\n" for command in commands)


@pytest.fixture(autouse=True)
def usual_umask():
    mask = os.umask(0o022)
    yield
    os.umask(mask)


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


def by_command(commands, output: bytes):
    """find's order is the directory's own, and the host has other owners."""
    owners = f" {pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name} "
    text = re.sub(r"bash: line \d+: ", "", output.decode()).replace(owners, " root root ")
    text = re.sub(rf" {os.getuid()} {os.getgid()} (?=[ \d]+ \w\w\w )", " 0 0 ", text)
    for pattern, replacement in REWORDED:
        text = re.sub(pattern, replacement, text)
    return [
        (command, sorted(part.splitlines()) if command.startswith("find") else part)
        for command, part in zip(commands, text.split("@@@\n")[1:], strict=True)
    ]


def assert_as_on_host(commands, top, output):
    script = script_of(commands)
    host = subprocess.run(
        ["bash", "-c", script], cwd=top, env=ENVIRONMENT, capture_output=True, check=True
    )
    pairs = zip(by_command(commands, output), by_command(commands, host.stdout), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@pytest.mark.parametrize("name", ["like_coreutils.sh", "text_like_coreutils.sh"])
def test_commands_print_and_do_what_coreutils_does(baklava, make_image, tmp_path, name):
    top = tmp_path / "top"
    commands = commands_in(name)
    make_tree(top)
    card = make_image()
    card.mtools("mcopy", "-s", "-m", top, "::/")
    out = Image(tmp_path / "out.img")

    run = baklava.shell("cd /top", script_of(commands), options=["--image", card, "--save", out])

    assert_as_on_host(commands, top, run.stdout)
    assert out.tree("/top") == read_tree(top)
    out.fsck()


def test_so_they_do_with_links_modes_and_holes(baklava, tmp_path):
    top = tmp_path / "work/top"
    make_tree(top)
    (top / "links/only").mkdir(parents=True)
    os.mkfifo(top / "fifo")
    for name, target in LINKS.items():
        (top / name).symlink_to(target)
    tool("tar", "-cf", tmp_path / "top.tar", "--owner=0", "--group=0", "-C", top, ".")
    stack = baklava.stack("""
        server.disk = { type = "ramdisk", image = "top.tar" }
        server.tar = { type = "tar", on = "disk" }
        server.tree = { type = "scratch" }
        server.view = { type = "view", mounts = { "/" = "tree", "/tar" = "tar" } }
        app.shell = { program = "shell", root = "view" }
    """)
    commands = [
        *commands_in("links_like_coreutils.sh"),
        "find .. ! -type d -exec stat -c '%N %A %h %s' {} +",
        "find .. -type d -exec stat -c '%N %A' {} +",
        "find .. -type f -exec sha256sum {} +",
    ]

    run = baklava.shell(
        "mkdir /work; cp -a /tar /work/top; cd /work/top", script_of(commands), options=[stack]
    )

    assert_as_on_host(commands, top, run.stdout)
