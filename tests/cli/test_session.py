"""How a run ends when the guest cannot say so itself. A shell script stands in for QEMU."""

from subprocess import PIPE, Popen

import pytest

from baklava.errors import Status
from baklava.machine.session import Session, Streams


@pytest.mark.parametrize(
    ("script", "framed", "status", "problem"),
    [
        ("echo 'kernel panic: no pool'; read wait", True, Status.CRASH, "  kernel panic: no pool"),
        ("echo 'kernel panic: no pool'; read wait", False, Status.CRASH, "the kernel stopped"),
        ("echo booting", True, Status.CRASH, "stopped without shutting down"),
        ("echo booting", False, Status.SUCCESS, ""),
        ("echo 'no such device' >&2; exit 1", True, Status.CRASH, "QEMU failed\nno such device"),
    ],
)
def test_ending(script, framed, status, problem):
    with Popen(["sh", "-c", script], stdin=PIPE, stdout=PIPE, stderr=PIPE) as machine:
        outcome = Session(machine, Streams(), "kernel panic: ", framed).run(timeout=60)
    assert (outcome.status, outcome.clean) == (status, False)
    assert problem in outcome.problem
