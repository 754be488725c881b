"""Runs rounds of trials until the time is up, and reports on them.

A round has one seed, and each of its trials starts from the user's images. So a round can be run
again by itself."""

import itertools
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from baklava.cuts.stacks import Subject
from baklava.cuts.trials import Result, Verdict
from baklava.errors import Status
from baklava.stack.model import Stack

CUTS = 50  # Of each trial.
KILLS = 8


@dataclass
class Tally:
    count: int = 0
    ending: Result | None = None  # The first that did not pass.
    seed: int = 0


def _trials(subject: Subject, seed: int) -> Iterator[tuple[str, Stack]]:
    yield "power cuts", subject.for_cuts(seed, CUTS)
    for server in subject.servers:
        yield f"kills of {server}", subject.for_kills(seed, KILLS, [server])
    count = max(2 * KILLS, len(subject.servers))
    yield "kills of any server", subject.for_kills(seed, count, subject.servers)


def _describe(name: str, tally: Tally, again: str) -> str:
    if not (result := tally.ending):
        return f"{Verdict.PASSED.value:9}{tally.count} {name}"
    details = [f"{result.problem}."]
    if result.verdict is Verdict.FAILED:
        details.append(result.when)
        if result.remarks:
            details += ["The servers said:", *(f"  {remark}" for remark in result.remarks)]
        details.append(f"To see it again: {again} --seed {tally.seed} --seconds 0")
    return f"{result.verdict.value:9}{name}\n" + textwrap.indent("\n".join(details), " " * 11)


def run_rounds(
    subject: Subject, run: Callable[[Stack], Result], seed: int, seconds: float, again: str
) -> int:
    """The first round is always finished, and so is one that fails. `again` is the command."""
    print(f"== {subject.root}", flush=True)
    if subject.obstacle:
        print(f"{subject.root}: not tested: {subject.obstacle}")
        return Status.FAILURE
    deadline = time.monotonic() + seconds
    tallies: dict[str, Tally] = {}
    endings: list[Result] = []
    notes: dict[str, None] = {}
    for number in itertools.count():
        for name, stack in _trials(subject, seed + number):
            if number and time.monotonic() >= deadline:
                break
            tally, result = tallies.setdefault(name, Tally()), run(stack)
            tally.count += result.count
            notes |= dict.fromkeys(f"in       {each}" for each in result.said["directory"])
            notes |= dict.fromkeys(f"skipped  {each}" for each in result.said["skipped"])
            if result.verdict is not Verdict.PASSED:
                tally.ending, tally.seed = result, seed + number
                endings.append(result)
            if not result.said["directory"] and result.verdict is Verdict.UNTESTED:
                print(f"{subject.root}: not tested: {result.problem}")
                return Status.FAILURE
        if endings or time.monotonic() >= deadline:
            break
    print(*notes, *(_describe(*each, again) for each in tallies.items()), sep="\n")
    failed = sum(result.verdict is Verdict.FAILED for result in endings)
    passed, untested = len(tallies) - len(endings), len(endings) - failed
    print(f"{subject.root}: {passed} passed, {failed} failed, {untested} not tested")
    return max((result.status for result in endings), default=Status.SUCCESS)
