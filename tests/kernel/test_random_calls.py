"""Random system calls and exceptions from unprivileged threads; the guest's part is in random/."""

import os
import re
import struct

import pytest

from support import BIN, KERNEL

SEED = int(os.environ.get("BAKLAVA_CALLS_SEED", "1"), 0)
ROUNDS = int(os.environ.get("BAKLAVA_CALLS_ROUNDS", "15"))


def settings(seed, rounds):
    return struct.pack("<8sQQ", b"settings", seed, rounds)


@pytest.mark.skipif(bool(KERNEL), reason="Pistachio stops at many of these calls")
def test_kernel_survives_random_calls(baklava, tmp_path):
    program = (BIN / "test-random-calls").read_bytes()
    assert program.count(settings(1, 1)) == 1
    seeded = tmp_path / "seeded"
    seeded.write_bytes(program.replace(settings(1, 1), settings(SEED, ROUNDS)))

    run = baklava("run", "--root-task", seeded, status=None, timeout=60 + ROUNDS)

    lines = [line for line in run.lines if not line.startswith("kernel: thread ")]
    result = re.fullmatch(r"survived (\w+) actions, with (\w+) exchanges", "\n".join(lines))
    assert result and run.status == 0, "\n".join(lines) + run.stderr
    actions, exchanges = (int(number, 16) for number in result.groups())
    print(f"{ROUNDS} rounds, {actions} random actions, {exchanges} checked exchanges")
    assert actions >= 100 * ROUNDS
