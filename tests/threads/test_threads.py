"""Threads, signals and processor time. Linux says what the portable parts must print."""

import subprocess
from pathlib import Path

import pytest

from support import BIN, ENVIRONMENT, KERNEL, tool

HERE = Path(__file__).parent


def built_for_linux(folder, compiler, *arguments):
    program = folder / compiler
    tool(compiler, "-D_GNU_SOURCE", f"-I{HERE.parent.parent}", "-o", program, *arguments)

    def run(*words):
        options = {"cwd": folder, "env": ENVIRONMENT, "text": True, "timeout": 60}
        return subprocess.check_output([program, *words], **options).splitlines()

    return run


@pytest.fixture
def card(make_image):
    names = "threads", "locals"
    return ["--image", make_image({f"/{n}": (BIN / f"test-{n}").read_bytes() for n in names})]


def test_threads_signals_and_clocks_behave_as_on_linux(baklava, card, tmp_path):
    linux = built_for_linux(tmp_path, "gcc", *HERE.glob("*.c"))
    no_clocks = [
        "clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time): Operation not supported",
        "clock(): Operation not supported",
    ]

    run = baklava.shell("/threads", "/threads waits", "/threads clocks", options=card, timeout=60)

    assert run.lines == linux() + linux("waits") + (no_clocks if KERNEL else linux("clocks"))


def test_each_thread_has_its_own_variables_or_cannot_start(baklava, card, tmp_path):
    expected = built_for_linux(tmp_path, "g++", "-std=c++20", HERE / "locals.cc")()

    run = baklava.shell("/locals", options=card, timeout=60, status=3 if KERNEL else 0)

    assert run.lines == (expected[:1] if KERNEL else expected)
    assert ("thread-local variables can have only one thread" in run.stderr) == bool(KERNEL)


def test_a_program_that_misbehaves_harms_only_itself(baklava, card):
    ways = "greed", "overflow", "exit", "deadlock", "spin", "greed"
    commands = [f"/threads {way} || echo {way} failed" for way in ways]

    run = baklava.shell(*commands, options=card, timeout=60, status=3)

    greed = "62, then Resource temporarily unavailable"
    assert run.lines == [greed, "overflow failed", "flushed at exit", "spin failed", greed]
    assert run.stderr.count("crashed") == 1
    assert "lock:" not in run.stderr
