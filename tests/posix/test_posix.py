"""The portable programs, built unchanged for Linux and for the guest, must print the same."""

import subprocess
from pathlib import Path

import pytest

from support import BIN, ENVIRONMENT, MODES, Image, tool


def on_linux(source, folder):
    program = folder / "portable"
    tool("gcc", "-o", program, Path(__file__).with_name(source))
    (folder / "work").mkdir()
    return subprocess.run(
        program, cwd=folder / "work", env=ENVIRONMENT, capture_output=True, check=True
    )


def test_a_stdio_program_behaves_as_on_linux(baklava, make_image, tmp_path):
    linux = on_linux("portable.c", tmp_path)
    card = make_image({"/portable": (BIN / "test-portable").read_bytes()})
    out = Image(tmp_path / "out.img")
    commands = [f"transfer {m}; mkdir /{m}; cd /{m}; /portable; echo @@@" for m in MODES]

    run = baklava.shell(*commands, options=["--image", card, "--save", out])

    left = {path.name: path.read_bytes() for path in (tmp_path / "work").iterdir()}
    for mode, output in zip(MODES, run.text.split("@@@\n")[:-1], strict=True):
        assert output.splitlines() == linux.stdout.decode().splitlines(), mode
        assert out.tree(f"/{mode}") == left, mode
    assert run.stderr == linux.stderr.decode() * len(MODES)
    out.fsck()


@pytest.mark.parametrize("source", ["portable.c", "portable_links.c"])
def test_a_volume_with_all_of_posix_behaves_as_linux(baklava, tmp_path, source):
    program = BIN / f"test-{source.removesuffix('.c').replace('_', '-')}"
    stack = baklava.stack(f"""
        server.tree = {{ type = "scratch" }}
        server.guard = {{ type = "access", on = "tree", rules = [
            {{ path = "/secret/**", allow = [] }},
            {{ path = "/**", allow = ["read", "write"] }},
        ] }}
        server.view = {{ type = "view", mounts = {{ "/" = "guard" }} }}
        app.test = {{ program = "{program}", root = "view" }}
    """)

    run = baklava("run", stack)

    assert run.lines == on_linux(source, tmp_path).stdout.decode().splitlines()


def test_pipes_and_children_behave_as_on_linux(baklava, tmp_path):
    stack = baklava.stack(f"""
        server.tree = {{ type = "scratch" }}
        server.guard = {{ type = "access", on = "tree", rules = [
            {{ path = "/**", allow = ["read", "write"] }},
        ] }}
        app.test = {{ program = "{BIN / "test-portable-programs"}", root = "guard" }}
    """)

    run = baklava("run", stack, status=3)  # since two children crash on purpose

    assert run.lines == on_linux("portable_programs.c", tmp_path).stdout.decode().splitlines()
    assert run.stderr.count(" crashed: ") == 2
