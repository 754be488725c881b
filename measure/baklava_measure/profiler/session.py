"""One `baklava bench --profile`: a table of programs, and one of functions, for each case."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from baklava import locations
from baklava.errors import BaklavaError
from baklava.messages import say

from .. import runner
from ..sqlite import suite as sqlite
from ..sqlite.systems import built
from ..suites import Experiment
from ..workloads import Workload
from . import link_order
from .recording import Cost, Profile, record
from .symbols import Program, locate

ALWAYS_THERE = ("kernel", "root", "sigma0", "console")
TRANSLATING = "(QEMU translating new code)"
HEADING = f"{'instructions':>13} {'%':>5} {'µs':>10} {'%':>5} {'entries':>9} {'switches':>9}"


def _lines(costs: Mapping[str, Cost], total: Cost, samples: int, least: float) -> Iterator[str]:
    """Those with at least the share `least` of any column, then the rest as one."""

    def shares(cost: Cost) -> list[float]:
        return [value / (vars(total)[key] or 1) for key, value in vars(cost).items()]

    def line(name: str, cost: Cost) -> str:
        instructions, _, _, time = shares(cost)
        counts = (cost.kernel_entries, cost.switches)
        return (
            f"{cost.instructions / samples:13,.0f} {100 * instructions:5.1f}"
            f" {max(0, cost.ns) / samples / 1000:10,.1f} {100 * max(0, time):5.1f} "
            + " ".join(f"{round(n / samples, 2):9,g}" if n else " " * 9 for n in counts)
            + f"  {name}"
        )

    rest = Cost()
    for name, cost in sorted(costs.items(), key=lambda item: -item[1].instructions):
        if max(shares(cost)) >= least:
            yield line(name, cost)
        else:
            rest += cost
    if rest.instructions:
        yield line("(others)", rest)


def _text(title: str, profile: Profile, programs: Sequence[Program], least: float) -> str:
    by_program: dict[str, Cost] = defaultdict(Cost)
    by_function: dict[str, Cost] = defaultdict(Cost)
    for block in profile.blocks:
        program, function = locate(block, programs)
        by_program[program] += block.cost
        by_function[f"{program}: {function}"] += block.cost
    by_program[TRANSLATING] = by_function[TRANSLATING] = Cost(ns=profile.translating_ns)
    total, samples = sum(by_program.values(), Cost()), profile.samples
    lines = [
        f"{title}: the mean of {samples:,} samples" if samples > 1 else title,
        HEADING,
        *_lines({"in all": total} | by_program, total, samples, 0),
        "",
        *_lines(by_function, total, samples, least),
    ]
    return "\n".join(lines) + "\n"


def run(items: Sequence[Experiment | Workload], least_percent: float, order: Path | None) -> None:
    if locations.INSTALLED:
        raise BaklavaError("--profile needs the programs' symbols, so it works only in a checkout")
    workloads = [item for item in items if isinstance(item, Workload)]
    if len(workloads) != len(items):
        raise BaklavaError(
            "--profile: name any of jobs, jobs-virtio, sqlite, files, postmark, scaling, lookups"
            " and the store's suites"
        )
    if order and len({workload.program for workload in workloads}) != 1:
        raise BaklavaError("--link-order: name suites of one program, such as jobs and store-jobs")
    runs = []
    for workload in (built(each) if each.suite == sqlite.NAME else each for each in workloads):
        say(f"profiling {workload.title}")
        clock = () if workload.virtio else runner.COUNT_INSTRUCTIONS
        profiles = record(runner.booting(workload), clock)
        types = (server["type"] for server in workload.stack()["server"].values())
        programs = [Program(name) for name in (workload.program, *types, *ALWAYS_THERE)]
        runs.append((profiles, [each for each in programs if each.name not in ALWAYS_THERE]))
        for argument, profile in zip(workload.arguments, profiles, strict=True):
            print(_text(f"{workload.title}: {argument}", profile, programs, least_percent / 100))
    if order:
        order.write_text(link_order.script(runs))
