"""One `baklava bench --stack`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from baklava import debian
from baklava.errors import BaklavaError
from baklava.machine import passphrases
from baklava.messages import printable, say
from baklava.sizes import KIB
from baklava.stack import Choices, load_stack
from baklava.stack.keys import HOST_FILES
from baklava.stack.model import Stack
from baklava.stack.values import guest_path

from .. import origin, runner
from ..jobs.boots import ROUNDS
from ..jobs.suite import CORE, GROUPS, ON_RAMDISK, TITLES
from ..rows import Row, stack_name
from ..suites import MODES, QUICK_SIZES, Case
from . import variants
from .guest import Guest
from .site import Site, survey
from .trials import KINDS, Jobs, Trial, jobs_up_to
from .variants import Variant

# With two more where copying and mapping cross over.
SIZES = tuple(sorted({*QUICK_SIZES, 16 * KIB, 256 * KIB}))


@dataclass(frozen=True)
class Subject:
    file: Path
    choices: Choices
    app: str | None
    without: Sequence[str]
    folder: str | None
    json: Path | None  # Where the rows will go.


def _wanted(suites: Sequence[str], quick: bool, only: Sequence[str]) -> dict[str, list[Case]]:
    """By suite. Reads come first, as a write that goes wrong would spoil those after it."""
    if unknown := [name for name in suites if name not in KINDS]:
        raise BaklavaError(f"--stack has no suite '{unknown[0]}'; choose from {', '.join(KINDS)}")
    sizes = QUICK_SIZES if quick else SIZES
    every = {
        ON_RAMDISK: [Case(job, mode="auto") for job in (CORE if quick and not only else TITLES)],
        "transfer": [
            Case(op, n, mode) for op in ("read", "write") for n in sizes for mode in MODES
        ],
    }
    every = {suite: cases for suite, cases in every.items() if suite in (suites or KINDS)}
    known = dict.fromkeys(case.op for cases in every.values() for case in cases)
    only = [op for word in only for op in GROUPS.get(word, [word])]
    for op in only:
        if op not in known:
            raise BaklavaError(f"--only: no operation '{op}' here; choose from {', '.join(known)}")
    kept = {suite: [x for x in cases if x.op in (only or known)] for suite, cases in every.items()}
    return {suite: cases for suite, cases in kept.items() if cases}


def _blank(name: str, suite: str, variant: Variant, guest: Guest, notes: Sequence[str]) -> Row:
    without = ", ".join(variant.left_out) or None
    depth, system = len(variant.servers), runner.system_name(guest.kernel)
    row = Row(system, suite, "", None, None, variant.path, depth, None, None)
    note = " ".join(notes) or None
    return replace(row, stack=stack_name(name, without), without=without, note=note)


def _notes(variant: Variant, site: Site, layers: Sequence[str]) -> Iterator[str]:
    if variant.has_disk:
        yield "Instructions are counted with a ramdisk for each disk, and so leave out its driver."
    if site.has_digits:
        yield "The data is all digits, since the stack changes other bytes."
    if variant.path == "proxied" and not variant.left_out:
        for name in variants.never_proxying(variant, layers):
            yield f"Routes may pass {name} even when proxied, since it has no key bypass."


def _folder(written: str | None) -> str:
    try:
        return guest_path(written or "/")
    except ValueError as error:
        raise BaklavaError(f"--folder: {error}") from error


def _protect_inputs(subject: Subject, stack: Stack) -> None:
    held = (server.value_of(kind) for server in stack.servers.values() for kind in HOST_FILES)
    inputs = [file for file in (subject.file, *held) if file and file.exists()]
    if subject.json and subject.json.exists() and any(map(subject.json.samefile, inputs)):
        raise BaklavaError(f"--json: {subject.json} is one of the stack's own files")


def _run(trials: Sequence[Trial], timing: bool, quick: bool) -> None:
    """The variants take turns, so that a change in the host's load meets them all."""
    steps = [(trial, "instructions", trial.count) for trial in trials]
    for number in range(0 if not timing else 1 if quick else ROUNDS):
        steps += [(x, "time", x.time) for x in trials if isinstance(x, Jobs) or number == 0]
    steps = [step for step in steps if step[0].left]
    for number, (trial, what, step) in enumerate(steps, 1):
        if trial.left:
            say(f"[{number}/{len(steps)}] {trial.blank.suite}, {trial.variant.title}: {what}")
            step()


def measure(
    subject: Subject,
    suites: Sequence[str],
    only: Sequence[str],
    quick: bool,
    kernel: Path | None,
    timing: bool,
) -> list[Row]:
    wanted, folder = _wanted(suites, quick, only), _folder(subject.folder)
    stack = load_stack(subject.file, subject.choices)
    _protect_inputs(subject, stack)
    for warning in stack.warnings:
        say(f"warning: {warning}")
    whole = variants.whole(stack, subject.app)
    layers = variants.layers(whole, subject.without)
    say(f"measuring {', '.join(whole.servers)}")
    if not layers:
        say("the stack has no layer of your own; --without NAME shows what another costs")
    elif len(layers) > 1 and not subject.without:
        say(f"{', '.join(layers)} are left out together; --without NAME shows what one costs")
    debian.require("bench")
    guest = Guest(kernel, passphrases.gather(stack, stdin=0))
    site, name = survey(guest, whole, folder), printable(str(subject.file))

    def checked(suite: str, variant: Variant, cases: list[Case]) -> Trial:
        blank = _blank(name, suite, variant, guest, [*_notes(variant, site, layers)])
        trial = KINDS[suite](guest, variant, site, blank, cases, quick)
        trial.check()
        return trial

    trials = []
    for suite, cases in wanted.items():
        all_run = jobs_up_to([case.op for case in cases]) if suite == ON_RAMDISK else cases
        for variant in whole, variants.proxied(whole):
            trials.append(checked(suite, variant, all_run))
            if layers:  # The same cases, so that each meets the same state.
                trials.append(checked(suite, variants.without(variant, layers), trials[-1].left))
    _run(trials, timing, quick)
    ops = {case.op for cases in wanted.values() for case in cases}
    rows = [row for trial in trials for row in trial.rows()]
    # A job that was not asked for has a row only if that explains why another has no figure.
    return origin.stamped(row for row in rows if row.op in ops or row.instructions is None)
