"""The two suites on one variant. A case that fails in any boot has no figure, and says why."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from baklava.messages import printable, say

from .. import figures
from ..figures import Figure
from ..jobs.suite import NEEDS, ON_RAMDISK, TITLES
from ..rows import Row, size_name
from ..runner import COUNT_INSTRUCTIONS
from ..suites import Case
from .guest import Ending, Guest
from .site import FILE_SIZE, Site
from .variants import Variant, in_memory

MOST_SAMPLES = 51


@dataclass
class Trial(ABC):
    """The cases of one suite that are still to get a figure, and what is known of the others."""

    guest: Guest
    variant: Variant
    site: Site
    blank: Row  # What all its rows share.
    cases: list[Case]
    quick: bool
    gaps: dict[Case, str] = field(default_factory=dict)
    counts: dict[Case, Figure] = field(default_factory=dict)
    times: dict[Case, list[tuple[Figure, int]]] = field(default_factory=dict)

    @property
    def left(self) -> list[Case]:
        return [case for case in self.cases if case not in self.gaps]

    def give_up(self, cases: Sequence[Case], why: str) -> None:
        self.gaps |= dict.fromkeys(cases, printable(why))

    @abstractmethod
    def check(self) -> None:
        """Gives up the cases that can't be measured, before any is."""

    @abstractmethod
    def _command(self) -> list[object]:
        """For the cases that are left."""

    @abstractmethod
    def _read(self, ending: Ending) -> tuple[int, dict[Case, Figure]]:
        """The ticks in a millisecond, and the figures. Gives up the cases that have none."""

    def count(self) -> None:
        ending = self.guest.run(in_memory(self.variant), self._command(), COUNT_INSTRUCTIONS)
        _, self.counts = self._read(ending)

    def time(self) -> None:
        rate, found = self._read(self.guest.run(self.variant, self._command()))
        for case, figure in found.items():
            self.times.setdefault(case, []).append((figure, rate))

    def rows(self) -> Iterator[Row]:
        for case in self.cases:
            row = replace(self.blank, op=case.op, bytes=case.bytes, mode=case.mode)
            if case in self.gaps:
                yield replace(row, note=self.gaps[case])
                continue
            row = figures.with_count(row, self.counts[case])
            timed = [figures.with_time(row, *each) for each in self.times.get(case, [])]
            yield figures.of_boots(timed or [row])


class Transfers(Trial):
    def check(self) -> None:
        site = self.site
        if site.refusal:
            self.give_up([case for case in self.left if case.op == "write"], site.refusal)
        if not site.size:
            self.give_up(self.left, f"found no file to read, and {site.refusal}")
        cause = "the largest file that was found" if site.refusal else "the room for a file"
        too_large = [case for case in self.left if (case.bytes or 0) > site.size]
        self.give_up(too_large, f"{cause} is too small, at {size_name(site.size)}")
        if site.refusal or site.size != FILE_SIZE:
            file = printable(site.path) if site.refusal else "a file"
            note = f"Transfers use {size_name(site.size)} of {file}."
            self.blank = replace(self.blank, note=" ".join(filter(None, [self.blank.note, note])))

    def _command(self) -> list[object]:
        command: list[object] = ["bench", "any", self.site.path, self.site.size, self.site.data]
        for case in self.left:
            command += case.op, case.mode, case.bytes, min(case.samples(self.quick), MOST_SAMPLES)
        return command

    def _read(self, ending: Ending) -> tuple[int, dict[Case, Figure]]:
        rate, *lines = ending.lines or ["0"]
        # Each line was checked before it was printed. But a run that fails after the last has lost
        # something, and any of the cases may have left that out.
        if ending.problem and len(lines) == len(self.left):
            lines = []
        found = {}
        for case, line in zip(self.left, lines, strict=False):
            if line.startswith("! "):
                self.give_up([case], line.removeprefix("! "))
            else:
                found[case] = figures.parse_figure(line)
        self.give_up([case for case in self.left if case not in found], ending.problem)
        return int(rate), found


class Jobs(Trial):
    def _command(self, manner: str = "only") -> list[object]:
        digits = ["digits"] if self.site.has_digits else []
        return ["jobs", *digits, manner, self.site.path, *(case.op for case in self.left)]

    def _give_up_job(self, failed: Case, why: str) -> None:
        self.give_up([failed], why.replace(f"{failed.op}: ", ""))
        for case in self.left:
            if any(each.op == NEEDS.get(case.op) for each in self.gaps):
                self.give_up([case], f"it needs what {failed.op} makes")

    def check(self) -> None:
        """Runs the jobs with every byte compared, and again without each one that fails."""
        if self.site.is_one_file:
            self.give_up(self.left, f"{self.site.start} is one file, not a tree")
        elif self.site.refusal:
            self.give_up(self.left, self.site.refusal)
        while self.left:
            say(f"checking {len(self.left)} jobs, {self.variant.title}")
            ending = self.guest.run(self.variant, self._command("check"))
            if not ending.problem:
                return
            passed = len(ending.lines) - 1
            if ending.has_crashed or not 0 <= passed < len(self.left):
                self.give_up(self.left, ending.problem.removeprefix("set-up: "))
            else:
                self._give_up_job(self.left[passed], ending.problem)

    def _read(self, ending: Ending) -> tuple[int, dict[Case, Figure]]:
        if ending.problem:
            self.give_up(self.left, ending.problem)
            return 0, {}
        reading = figures.read_named([case.op for case in self.left], "\n".join(ending.lines))
        return reading.rate, dict(zip(self.left, reading.figures, strict=True))


KINDS: dict[str, type[Trial]] = {ON_RAMDISK: Jobs, "transfer": Transfers}


def jobs_up_to(last: Sequence[str]) -> list[Case]:
    """A job meets the same state whichever others are asked for."""
    names = list(TITLES)
    return [Case(name, mode="auto") for name in names[: max(map(names.index, last)) + 1]]
