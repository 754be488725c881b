"""Runs a checked workload on any stack, while its servers are killed."""

import os
import re
import tomllib
from collections import Counter

import pytest

from support import AFTER_KILLS, KERNEL

needs_restart = pytest.mark.skipif(bool(KERNEL), reason="restart needs the native kernel")

KILLS = int(os.environ.get("RESTART_KILLS", "16"))  # on each stack
SEED = int(os.environ.get("RESTART_SEED", "1"))
LONG_RUN = 200
HOLD_CHANGES = {"fat", "exfat", "ext", "store", "qcow2", "cache"}  # Only their deaths may lose any.


def torture(baklava, servers: str, directories, options=(), added=()) -> dict[str, int]:
    """Gives the Adler-32 of each file that the workload ended with. The last server is the top.
    Each of `directories` must exist, and hold no file. `added` are servers that the host adds."""
    names = [*added, *re.findall(r"^server\.(\w+) =", servers, re.MULTILINE)]
    app = f'program = "cuts", root = "{names[-1]}"'
    work, kill = ["work", str(SEED), *directories], ["kill", str(SEED), str(KILLS), *names]
    stack = baklava.stack(
        f"{servers}\n"
        f"app.shell = {{ {app}, args = {work} }}\n"
        f"app.killer = {{ {app}, args = {kill}, operator = true, daemon = true }}\n"
    )
    run = baklava("run", stack, *options, status=AFTER_KILLS, timeout=60 + KILLS)

    errors = run.stderr.splitlines()
    # Only the root task's news of a loss is expected, and what that does to the audit log.
    assert [line for line in errors if not re.match(r"root: |audit: could not log", line)] == []
    assert not re.search("crashed|stuck|given up", run.stderr), run.stderr
    counted = (line.split() for line in run.lines if line.startswith("losses "))
    lossy = +Counter({name: int(count) for _, name, count in counted})
    kills = Counter(line.split()[1] for line in run.lines if line.startswith("killed "))
    steps, recoveries, real_losses = map(int, run.lines[-1].split()[1:])
    print(f"\n{steps} steps; {recoveries} checks after a loss, {real_losses} found changes gone")
    print(sum(line.endswith(" recovering") for line in run.lines), "kills of a recovering server")
    print(", ".join(f"{name}: {kills[name]} kills, {lossy[name]} lossy" for name in names))

    assert kills.total() == KILLS
    assert set(kills) == set(names)
    assert steps > KILLS
    types = tomllib.loads(servers)["server"]
    holders = {name for name in types if types[name]["type"] in HOLD_CHANGES}
    assert set(lossy) <= holders
    if KILLS >= LONG_RUN:
        assert real_losses > 0
        for name in holders:
            assert 0 < lossy[name] < kills[name], name
    files = [line.split(" ", 2) for line in run.lines if line.startswith("file ")]
    return {path: int(checksum, 16) for _, checksum, path in files}
