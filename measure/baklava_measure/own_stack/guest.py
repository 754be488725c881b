"""Boots a variant with one of the benchmarks' programs as its only app."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

from baklava import locations
from baklava.errors import BaklavaError, Status
from baklava.machine import Streams, run_stack
from baklava.machine.passphrases import Passphrases
from baklava.messages import printable
from baklava.stack.model import SHELL, App

from .. import runner
from .variants import Variant

SAID_LINES = 3


@dataclass(frozen=True)
class Ending:
    lines: list[str]
    problem: str = ""  # Why the run failed.
    has_crashed: bool = False  # The machine did, or it timed out.


def _problem(program: str, errors: str, outcome: str) -> str:
    """A layer may have said much that has nothing to do with the failure."""
    lines = errors.splitlines()
    ours = [line for line in lines if line.startswith((f"{program}: ", "root: "))]
    has_spoken = any(line.startswith(f"{program}: ") for line in ours)
    said = [*(ours if has_spoken else lines)[-SAID_LINES:], *outcome.splitlines()[:1]]
    text = "; ".join(line.removeprefix(f"{program}: ") for line in said)
    return printable(text) or "the run failed"


@dataclass(frozen=True)
class Guest:
    kernel: Path | None
    keys: Passphrases

    def run(
        self, variant: Variant, command: Sequence[object], qemu_arguments: tuple[str, ...] = ()
    ) -> Ending:
        """Every boot starts from the user's images as they are, and only reads them."""
        program, *arguments = map(str, command)
        app = App(locations.PROGRAMS / program, variant.top, arguments, label=variant.app)
        stack = replace(variant.stack, apps={SHELL: app})
        settings = replace(runner.settings(qemu_arguments, self.kernel), snapshot=True)
        output, errors = BytesIO(), BytesIO()
        outcome = run_stack(stack, settings, Streams(output, errors), keys=self.keys)
        if outcome.status > Status.CRASH:  # a signal
            raise BaklavaError(outcome.problem, outcome.status)
        lines = output.getvalue().decode(errors="surrogateescape").split("\n")[:-1]
        if outcome.status == Status.SUCCESS:
            return Ending(lines)
        problem = _problem(program, errors.getvalue().decode(errors="replace"), outcome.problem)
        return Ending(lines, problem, outcome.status == Status.CRASH)
