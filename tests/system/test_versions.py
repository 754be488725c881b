"""A program that was built for another version of the interfaces is refused, by name."""

import re
from pathlib import Path

import pytest

from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import load_stack
from support import BIN, KERNEL

ADVICE = "built for another version of Baklava; rebuild it"
NOTE = re.compile(rb"(?<=\x08\0\0\0\x04\0\0\0)\x04\0\0\0Baklava\0....", re.DOTALL)
PT_NOTE = b"\x04\0\0\0\x04\0\0\0"
STACK = """
server.disk = { type = "ramdisk", size = "1MiB" }
server.mine = { type = "./layer", on = "disk" }
server.fat = { type = "fat", on = "mine", format = true }
app.tool = { program = "./app", root = "fat" }
"""


def of_another_version(program):
    patched, count = NOTE.subn(b"\x04\0\0\0Baklava\0\xff\0\0\0", program)
    assert count == 1
    return patched


def of_no_version(program):
    """As release 0.1's are: with neither the note nor its header."""
    headers = range(64, 64 + 56 * program[56], 56)
    (at,) = (header for header in headers if program.startswith(PT_NOTE, header))
    return NOTE.sub(bytes(16), program[:at] + bytes(4) + program[at + 4 :])


SPOILERS = [of_another_version, of_no_version]


@pytest.mark.parametrize("spoil", SPOILERS)
@pytest.mark.parametrize(
    ("file", "key", "name"),
    [("layer", "[server.mine] type", "mine"), ("app", "[app.tool] program", "tool")],
)
def test_the_host_and_the_root_task_refuse_it(baklava, tmp_path, spoil, file, key, name):
    (tmp_path / "layer").write_bytes((BIN / "audit").read_bytes())
    (tmp_path / "app").write_bytes((BIN / "test-heir").read_bytes())
    path = baklava.stack(STACK)
    stack = load_stack(path)
    (tmp_path / file).write_bytes(spoil((tmp_path / file).read_bytes()))

    for command in "check", "run":
        refusal = baklava(command, path, status=2).stderr
        assert re.search(rf"{re.escape(key)}: \S*{file} was {ADVICE}", refusal)

    streams = Streams()
    outcome = run_stack(
        stack, Settings(Path(KERNEL) if KERNEL else None, Accelerator.TCG, timeout=60), streams
    )
    assert outcome.status == 1
    assert f"cannot start {name}: its program was {ADVICE}" in streams.stderr.getvalue().decode()


def test_the_shell_refuses_it(baklava, make_image):
    program = (BIN / "test-heir").read_bytes()
    card = make_image({spoil.__name__: spoil(program) for spoil in SPOILERS})
    commands = [f"./{spoil.__name__} || echo refused" for spoil in SPOILERS]
    run = baklava.shell(*commands, options=["--image", card])
    assert run.lines == ["refused", "refused"]
    assert run.stderr.splitlines() == [f"shell: ./{each.__name__}: {ADVICE}" for each in SPOILERS]
