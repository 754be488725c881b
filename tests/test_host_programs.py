"""Runs each doctest program that an SConscript declared with HostTest."""

import subprocess

import pytest

from support import LONG, ROOT

PROGRAMS = sorted((ROOT / "build/host-tests").glob("*"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_host_program(program, tmp_path):
    run = subprocess.run(
        [program],
        cwd=tmp_path,
        capture_output=True,
        errors="replace",
        timeout=3600 if LONG else 300,
    )
    assert run.returncode == 0, run.stdout + run.stderr
