"""The systems that run speedtest1, each with its own build. All must get the same results."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from baklava.errors import BaklavaError, Status
from baklava.locations import INSTALLED, ROOT

from .. import runner, sources
from ..jobs import boots
from ..linux import comparison
from ..workloads import Workload
from . import suite
from .building import BAKLAVA, LINUX, Toolchain, amalgamation

AROUND_IT = ("sqlite/main.c", "portable/clock.c", "portable/failure.c")


@cache
def _program(toolchain: Toolchain) -> Path:
    if INSTALLED:
        raise BaklavaError("the suite sqlite builds its program, so it works only in a checkout")
    amalgamation()
    source = sources.fetch("sqlite3") / "test/speedtest1.c"
    parts = [
        toolchain.compile(source, "-Dmain=speedtest1_main"),
        *(ROOT / "apps/bench" / name for name in AROUND_IT),
    ]
    return toolchain.link(toolchain.folder / suite.PROGRAM, parts)


def built(workload: Workload, toolchain: Toolchain = BAKLAVA) -> Workload:
    return replace(workload, program=str(_program(toolchain)))


def _comparing(hashes: set[str], boot: runner.Boot, qemu_arguments: tuple[str, ...]) -> str:
    """speedtest1 prints a hash of all that its queries gave."""
    output = boot(qemu_arguments)
    if not (found := re.search(r"Verification Hash: (\d+ \w+)", output)):
        raise BaklavaError(f"speedtest1 did not finish\n{output[-500:]}", Status.FAILURE)
    hashes.add(found[1])
    if len(hashes) > 1:
        message = f"speedtest1's results differ between two boots: {', '.join(sorted(hashes))}"
        raise BaklavaError(message, Status.FAILURE)
    return output


def of(workload: Workload, kernel: Path | None, linux: Path | None) -> dict[str, boots.System]:
    hashes: set[str] = set()

    def system(toolchain: Toolchain, booting: Callable[[Workload], runner.Boot]) -> boots.System:
        _program(toolchain)  # now, so that no compiler runs between two boots
        return lambda each: partial(_comparing, hashes, booting(built(each, toolchain)))

    found = {runner.system_name(kernel): system(BAKLAVA, partial(runner.booting, kernel=kernel))}
    if linux:
        peer = suite.peer(workload.cases[0].op)
        found[peer] = system(LINUX, comparison.job_systems(workload.virtio, linux)[peer])
    return found
