"""formats.c, built unchanged for Linux and for the guest, must print the same on both."""

from pathlib import Path

from support import BIN, tool


def test_printf_and_scanf_give_glibcs_answers(baklava, make_image, tmp_path):
    tool("gcc", "-w", "-o", tmp_path / "formats", Path(__file__).with_name("formats.c"))
    on_linux = tool(tmp_path / "formats", cwd=tmp_path)
    card = make_image({"/formats": (BIN / "test-formats").read_bytes()})

    run = baklava.shell("/formats", options=["--image", card])

    assert run.lines == on_linux.decode().splitlines()
    assert run.lines[0].startswith("x 7 ")
