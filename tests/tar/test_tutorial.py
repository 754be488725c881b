"""Follows docs/extending/add-a-format.md, in a folder outside the checkout."""

import random
import re
import shlex
import shutil

from support import MACHINE, ROOT, tool

PAGE = (ROOT / "docs/extending/add-a-format.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
STACK, SESSION, *EXCERPTS = (text for _, text in BLOCKS)


def test_the_folder_builds_and_conforms_outside_the_checkout(baklava, tmp_path):
    shutil.copytree(ROOT / "servers/tar", tmp_path / "mytar")
    (tmp_path / "mytar/stack.toml").write_text(STACK)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/first").write_text("Buy filo.\n")
    (tmp_path / "notes/photo").write_bytes(random.Random(1).randbytes(400_000))
    (tmp_path / "notes/latest").symlink_to("first")
    for step in SESSION.split("$ ")[1:]:
        command, *shown = step.splitlines()
        program, *words = shlex.split(command)
        if program != "baklava":
            tool(program, *words, cwd=tmp_path)
            continue
        run = baklava(*words, *(MACHINE if words[0] == "conform" else ()), timeout=300)
        assert "warning" not in run.stderr
        if shown:  # The page leaves out the extents.
            assert [line for line in run.lines if "extent" not in line] == shown


def test_the_excerpts_are_the_sources():
    sources = "".join(path.read_text() for path in (ROOT / "servers/tar").iterdir())
    for excerpt in EXCERPTS:
        for part in re.split(r"^ *\.\.\.\n", excerpt, flags=re.MULTILINE):
            assert part in sources
