"""One boot of a stack under power cuts or kills, and what came of it."""

import io
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum

from baklava.errors import BaklavaError, Status
from baklava.machine import Accelerator, Settings, Streams, run_stack
from baklava.machine.passphrases import Passphrases
from baklava.messages import printable
from baklava.stack.model import Stack

MAX_REMARKS = 24

# What the root task says of every kill that loses changes.
_EXPECTED = re.compile(r"root: \S+ has lost the changes")


class Verdict(Enum):
    PASSED = "ok"
    FAILED = "FAILED"
    UNTESTED = "untested"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    said: dict[str, list[str]]  # The guest's lines, by their first word: see apps/cuts/common.h.
    problem: str = ""
    remarks: tuple[str, ...] = ()  # The servers' last ones.
    status: int = Status.FAILURE  # Unless it passed.

    @property
    def count(self) -> int:
        return len(self.said["cut"] + self.said["killed"])

    @property
    def when(self) -> str:
        """Of a failure."""
        if kills := self.said["killed"]:
            last = ", ".join(kill.split()[0] for kill in kills[-3:])
            return f"It showed after {len(kills)} kills; the last were of {last}."
        if not (cuts := self.said["cut"]):
            return "It showed before the first cut or kill."
        last_two = list(enumerate(cuts, 1))[-2 if cuts[-1].endswith("started again") else -1 :]
        return "\n".join(_describe_cut(number, *cut.split(" ", 2)) for number, cut in last_two)


def _describe_cut(number: int, unflushed: str, lost: str, moment: str) -> str:
    left = f"Of {unflushed} writes that the disk had not been told to flush, it lost {lost}."
    if unflushed == "0":
        left = "The disk kept every write that had reached it."
    return f"Power cut {number} came {moment}. {left}"


def _repeatable(settings: Settings, stack: Stack) -> Settings:
    """The guest's clock counts its instructions, so a seed gives the same course on any host. While
    a disk is awaited it has to follow the host's, or the driver would give up."""
    counting = f"shift=3,sleep={'on' if stack.disks else 'off'}"
    arguments = "-icount", counting, "-rtc", "base=2025-01-01,clock=vm"
    return replace(settings, accelerator=Accelerator.TCG, snapshot=True, qemu_arguments=arguments)


def run_trial(stack: Stack, settings: Settings, keys: Passphrases, verbose: bool) -> Result:
    output, errors = io.BytesIO(), io.BytesIO()
    streams = Streams(output, errors, errors if verbose else None)
    outcome = run_stack(stack, _repeatable(settings, stack), streams, keys=keys)
    lines, remarks = (
        [*map(printable, each.getvalue().decode(errors="replace").splitlines())]
        for each in (output, errors)
    )
    if verbose:
        print(*remarks, *lines, sep="\n", file=sys.stderr)
    said = defaultdict(list)
    for word, _, rest in (line.partition(" ") for line in lines):
        said[word].append(rest)
    remarks = [line for line in remarks if not _EXPECTED.match(line)]
    if outcome.status > Status.CRASH:
        raise BaklavaError(outcome.problem, outcome.status)
    if not (said["directory"] or said["skipped"] or said["failed"]):
        raise BaklavaError("\n".join([*remarks, outcome.problem]).strip(), outcome.status or 1)

    crashed = any(re.match(r"root: \S+ (crashed|has not answered)", line) for line in remarks)
    status = Status.CRASH if crashed or outcome.problem else Status.FAILURE
    failure = Result(Verdict.FAILED, said, "", (*dict.fromkeys(remarks),)[-MAX_REMARKS:], status)
    if said["untested"]:
        return Result(Verdict.UNTESTED, said, said["untested"][0])
    if problem := "\n".join(said["failed"]) or outcome.problem:
        return replace(failure, problem=problem)
    if crashed or not (said["done"] and outcome.clean):
        return replace(failure, problem="the run did not end in good order")
    return Result(Verdict.PASSED, said)
