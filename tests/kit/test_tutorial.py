"""Follows docs/extending/layers.md and redirects.md, in a folder outside the checkout."""

import html
import re
import shlex

import pytest

from support import ROOT, tool

PAGES = "layers", "redirects"
TUTORIAL = "".join((ROOT / f"docs/extending/{page}.md").read_text() for page in PAGES)
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL)
SOURCES = [text for kind, text in BLOCKS if kind in ("c", "cpp")]
SESSIONS = [text for kind, text in BLOCKS if kind == "console"]


@pytest.mark.parametrize(
    "fewer",
    [
        pytest.param(["--counts", "--only", "create_tree"], id="one job"),
        pytest.param([], id="as written", marks=pytest.mark.long),
    ],
)
def test_four_commands_lead_to_a_plot_of_a_conforming_layer(baklava, tmp_path, fewer):
    commands = next(text.splitlines() for kind, text in BLOCKS if kind == "sh")
    new, build, conform, bench = (shlex.split(command)[1:] for command in commands)
    assert re.findall(r"  (baklava .*)", baklava(*new).stderr) == commands[1:]
    baklava(*build)
    baklava(*conform)
    baklava(*bench, *fewer, timeout=600)
    page = (tmp_path / "report/report.html").read_text()
    first = re.search(r"<figcaption>(.*?)</figcaption>", page)[1]
    assert html.unescape(first) == "Whole jobs, with and without 'layer'"


@pytest.mark.parametrize(
    ("source", "session"),
    list(zip(SOURCES, SESSIONS, strict=True)),
    ids=[source.split()[1] for source in SOURCES],
)
def test_code_does_what_the_page_shows(baklava, tmp_path, source, session):
    path = tmp_path / source.split()[1]
    if path.suffix == ".cc":
        baklava("new-layer", path.parent.name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    lines = session.splitlines()
    for words in (shlex.split(line[2:]) for line in lines if line.startswith("$ ")):
        if words[0] != "baklava":
            tool(*words, cwd=tmp_path)
        elif words[1] == "build":
            assert "warning" not in baklava(*words[1:]).stderr
        else:
            run = baklava(*words[1:], status=None)
    # The page leaves out the extents, and shows both streams as one.
    printed = [line for line in run.lines + run.stderr.splitlines() if "extent" not in line]
    assert sorted(printed) == sorted(line for line in lines if not line.startswith("$ "))
    if path.suffix == ".cc":
        drawn = baklava("check", path.with_name("stack.toml")).lines
        assert {line for line in run.lines if re.match(r"(read|write) \w", line)} <= set(drawn)


def test_the_layer_that_keeps_a_directory_keeps_its_mode_and_no_other(baklava, tmp_path):
    baklava("new-layer", "keep")
    (tmp_path / "keep/layer.cc").write_text(SOURCES[0])
    baklava("build", "keep")
    stack = baklava.stack("""
        server.tree = { type = "scratch" }
        server.layer = { type = "keep/build/keep", on = "tree" }
        app.shell = { program = "shell", root = "layer" }
    """)

    run = baklava.shell(
        "mkdir /archive; chmod 700 /archive || echo kept; chmod 700 /; stat -c %a / /archive",
        options=[stack],
    )

    assert run.lines == ["kept", "700", "755"]
