"""The C library beyond files, as `baklava cc` links it."""

import re
import subprocess
from pathlib import Path

from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.stack import Choices, default_stack
from support import ENVIRONMENT, Image, tool

HERE = Path(__file__).parent
HARDENED = ("-O1", "-D_FORTIFY_SOURCE=2", "-fstack-protector-all")


def test_the_library_answers_as_linux_does(baklava, tmp_path):
    source = HERE / "portable_library.c"
    (tmp_path / "linux").mkdir()
    tool("gcc", "-o", tmp_path / "linux/test", source, "-lm")
    linux = subprocess.run("./test", cwd=tmp_path / "linux", env=ENVIRONMENT, capture_output=True)
    baklava("cc", *HARDENED, "-o", "guest", source)
    stack = baklava.stack("""
        server.tree = { type = "scratch" }
        app.test = { program = "./guest", root = "tree" }
    """)

    run = baklava("run", stack)

    assert run.lines == linux.stdout.decode().splitlines()
    assert run.stderr == linux.stderr.decode()
    assert run.stderr.endswith("test: done\n")


def test_users_limits_temporary_files_and_entropy(baklava, make_image, tmp_path):
    baklava("cc", "-o", "probe", HERE / "unlike_linux.c")
    card = make_image({"/probe": (tmp_path / "probe").read_bytes()})
    out = Image(tmp_path / "out.img")

    first = baklava.shell("/probe", "/probe", options=["--image", card, "--save", out])
    second = baklava.shell("/probe", options=["--image", card])
    old_processor = Settings(accelerator=Accelerator.TCG, cpu="max,-rdrand", timeout=120)
    without = Streams()
    stack = default_stack(Choices(images=[str(card)]))
    outcome = run_stack(stack, old_processor, without, ["/probe"])

    assert first.lines[:7] == [
        "Baklava on x86_64, as root in /",
        "setuid(0) = 0",
        "setuid(1000): Operation not permitted",
        'execlp("ls", "ls", NULL): Function not implemented',
        "setrlimit(RLIMIT_NOFILE, &limit) = 0",
        "setrlimit(RLIMIT_NOFILE, &limit): Function not implemented",
        "tmpfile holds 42, and adds 0 names",
    ]
    out.fsck()
    assert len(set(re.findall(r"\b[0-9a-f]{16}\b", first.text + second.text))) == 3 * 5
    assert outcome.status != 0
    assert without.stdout.getvalue().decode().splitlines()[7:] == [
        f"{source}: Function not implemented"
        for source in ("getrandom", "getentropy", "urandom", "random")
    ]
