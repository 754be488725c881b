"""Random system calls and exceptions from unprivileged threads; the guest's part is in random/."""

import os
import re
import struct

import pytest

from support import BIN, KERNEL

SEED = int(os.environ.get("BAKLAVA_CALLS_SEED", "1"), 0)
SECONDS = int(os.environ.get("BAKLAVA_CALLS_SECONDS", "0"))


def settings(seed, seconds):
    return struct.pack("<8sQQ", b"settings", seed, seconds)


@pytest.mark.skipif(bool(KERNEL), reason="Pistachio stops at many of these calls")
def test_kernel_survives_random_calls(baklava, tmp_path):
    program = (BIN / "test-random-calls").read_bytes()
    assert program.count(settings(1, 0)) == 1
    seeded = tmp_path / "seeded"
    seeded.write_bytes(program.replace(settings(1, 0), settings(SEED, SECONDS)))

    run = baklava("run", "--root-task", seeded, status=None, timeout=90 + SECONDS)

    lines = [line for line in run.lines if not line.startswith("kernel: thread ")]
    result = re.fullmatch(
        r"survived (\w+) rounds, (\w+) actions, (\w+) exchanges", "\n".join(lines)
    )
    assert result and run.status == 0, "\n".join(lines) + run.stderr
    rounds, actions, exchanges = (int(number, 16) for number in result.groups())
    print(f"{rounds} rounds, {actions} random actions, {exchanges} checked exchanges")
    assert actions >= 100 * rounds
