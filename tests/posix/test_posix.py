"""portable.c, built unchanged for Linux and for the guest, must print the same on both."""

import subprocess
from pathlib import Path

import pytest

from support import BIN, ENVIRONMENT, Image, tool

MODES = ("auto", "string", "registers", "fpage", "window", "mapped", "ring")


@pytest.fixture
def on_linux(tmp_path):
    program = tmp_path / "portable"
    tool("gcc", "-o", program, Path(__file__).with_name("portable.c"))
    (tmp_path / "work").mkdir()
    return subprocess.run(
        program, cwd=tmp_path / "work", env=ENVIRONMENT, capture_output=True, check=True
    )


def test_a_stdio_program_behaves_as_on_linux(baklava, make_image, tmp_path, on_linux):
    card = make_image({"/portable": (BIN / "test-portable").read_bytes()})
    out = Image(tmp_path / "out.img")
    commands = [f"transfer {m}; mkdir /{m}; cd /{m}; /portable; echo @@@" for m in MODES]

    run = baklava.shell(*commands, options=["--image", card, "--save", out])

    left = {path.name: path.read_bytes() for path in (tmp_path / "work").iterdir()}
    for mode, output in zip(MODES, run.text.split("@@@\n")[:-1], strict=True):
        assert output.splitlines() == on_linux.stdout.decode().splitlines(), mode
        assert out.tree(f"/{mode}") == left, mode
    assert run.stderr == on_linux.stderr.decode() * len(MODES)
    out.fsck()
