"""`run --put`."""

import os
import random

import pytest

from support import MIB, ROOT, Image

DATA = random.Random(1).randbytes(5 * MIB)


def make(top, files):
    for name, contents in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(contents)


@pytest.mark.parametrize("boot", ["direct", pytest.param("bios", marks=pytest.mark.long)])
def test_files_and_folders_arrive_whole(baklava, tmp_path, boot):
    make(tmp_path, {"é x/a,b/big": DATA, "é x/zero": b"", "in/docs/recipe.txt": b"new", "f": b"f"})
    os.utime(tmp_path / "f", (0, 1_000_000_000))
    (tmp_path / "link").symlink_to("f")
    out = Image(tmp_path / "out.img")
    puts = [word for source in ("é x/", "in/.", "link") for word in ("--put", source)]

    run = baklava.shell("stat -c %Y link", options=[*puts, "--save", out, "--boot", boot])

    assert run.lines == ["1000000000"]
    assert out.tree("/é x") == {"a,b": None, "a,b/big": DATA, "zero": b""}
    assert (out.read("/docs/recipe.txt"), out.read("/link")) == (b"new", b"f")
    assert "long file name.txt" in out.tree("/docs")
    out.fsck()


def test_modes_and_links_are_kept_where_they_can_be(baklava, tmp_path):
    make(tmp_path, {"top/tool": b""})
    (tmp_path / "top/tool").chmod(0o750)
    (tmp_path / "top/link").symlink_to("../nowhere")
    stack = baklava.stack("""
        server.tree = { type = "scratch" }
        app.shell = { program = "shell", root = "tree" }
    """)

    run = baklava.shell("stat -c '%A %N' top/*", options=[stack, "--put", "top"])

    assert run.lines == ["lrwxrwxrwx 'top/link' -> '../nowhere'", "-rwxr-x--- 'top/tool'"]


def test_what_cannot_be_stored_is_named_and_no_command_runs(baklava, make_image, tmp_path):
    make(tmp_path, {"d/A": b"1", "d/a": b"2", "d/b?/c": b"", "old": DATA, "unreached": b""})
    (tmp_path / "d/link").symlink_to("a")
    card, out = make_image({"old": b"kept"}, size=2 * MIB), Image(tmp_path / "out.img")
    puts = ["--put", "d", "--put", "old", "--put", "unreached"]

    run = baklava.shell("echo no", options=["--image", card, "--save", out, *puts], status=1)

    assert run.text == ""
    assert run.stderr.splitlines() == [
        "--put: d/a: the volume can't tell its name from that of another source",
        "--put: 'd/b?': the volume can't store this name",
        "--put: d/link: the volume can't store a symbolic link",
        "--put: old: No space left on device",
    ]
    assert out.tree() == {"d": None, "d/A": b"1", "old": b"kept"}


def test_layers_and_read_only_volumes_have_their_say(baklava, make_image, tmp_path):
    make(tmp_path, {"docs/new": b""})
    guarded = [ROOT / "stacks/guarded.toml", "--image", make_image({"docs": None})]
    for options, cause in (
        (guarded, "Permission denied"),
        (["--read-only"], "Read-only file system"),
    ):
        run = baklava.shell("echo no", options=[*options, "--put", "docs"], status=1)
        assert run.stderr == f"--put: docs/new: {cause}\n"


def test_bad_sources_are_refused_before_boot(baklava, tmp_path):
    (tmp_path / "d").mkdir()
    os.mkfifo(tmp_path / "d/pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 43)
    for source, words in {
        "no such": "--put: no such: No such file or directory",
        "d": "--put: d/pipe: is neither",
        "huge": "won't fit in memory",
    }.items():
        assert words in baklava("run", "--put", source, status=2).stderr
