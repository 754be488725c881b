"""What the guest's programs print of each case, and how that becomes a row's cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from baklava.errors import BaklavaError, Status

from .rows import Row

RATE = "ticks_per_ms"


@dataclass(frozen=True)
class Figure:
    """As in apps/bench/portable/figure.h. A program may print the ticks alone."""

    ticks: int
    samples: int = 1
    low: int = 0
    high: int = 0
    extra: int = 0


@dataclass(frozen=True)
class Reading:
    """All that one boot printed."""

    rate: int  # Ticks in a millisecond.
    figures: Sequence[Figure]


def parse_figure(line: str) -> Figure:
    return Figure(*map(int, line.split()))


def read_plain(output: str) -> Reading:
    rate, *lines = output.splitlines()
    return Reading(int(rate), [*map(parse_figure, lines)])


def read_named(arguments: Sequence[str], output: str) -> Reading:
    """Each line starts with its argument. Linux's console has others between them."""
    wanted = [RATE, *arguments]
    lines = (line.strip().partition(" ") for line in output.splitlines())
    found = [(name, rest) for name, _, rest in lines if name in wanted]
    if [name for name, rest in found if rest.replace(" ", "").isdigit()] != wanted:
        ending = "\n".join(output.splitlines()[-5:])
        raise BaklavaError(f"a workload did not finish\n{ending}", Status.FAILURE)
    rate, *figures = (parse_figure(rest) for _, rest in found)
    return Reading(rate.ticks, figures)


def with_count(row: Row, counted: Figure) -> Row:
    return replace(row, instructions=counted.ticks, samples=counted.samples)


def with_time(row: Row, timed: Figure, rate: int) -> Row:
    ns, low, high = (round(each * 1e6 / rate) for each in (timed.ticks, timed.low, timed.high))
    row = replace(row, ns=ns, samples=timed.samples)
    return replace(row, ns_q1=low, ns_q3=high) if timed.samples > 1 and high else row


def with_costs(rows: Sequence[Row], counted: Reading, timed: Reading | None) -> list[Row]:
    rows = [with_count(*each) for each in zip(rows, counted.figures, strict=True)]
    if not timed:
        return rows
    return [with_time(*each, timed.rate) for each in zip(rows, timed.figures, strict=True)]


def of_boots(rows: Sequence[Row]) -> Row:
    """From one case's row in each of several boots, each of which is a sample."""
    times = sorted(row.ns for row in rows if row.ns is not None)
    if len(times) < 2:
        return rows[0]
    quarter, middle = len(times) // 4, times[(len(times) - 1) // 2]
    return replace(
        rows[0], ns=middle, samples=len(times), ns_q1=times[quarter], ns_q3=times[-1 - quarter]
    )
