"""Calls, bytes and latency by server and operation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low

from rich import box
from rich.table import Table

from baklava.tracing.file import Kind

from .names import Names
from .requests import Analysis, Request


@dataclass(frozen=True)
class Line:
    server: str
    operation: str
    calls: int
    errors: int
    bytes: int
    mapped: int
    latencies: list[int]  # of those that ended
    own: int


def lines(requests: Sequence[Request], names: Names) -> list[Line]:
    """The busiest server first, and within it the costliest operation."""
    groups: dict[tuple[str, str], list[Request]] = defaultdict(list)
    for request in requests:
        groups[names.thread(request.server), request.operation].append(request)
    found = [
        Line(
            server,
            operation,
            calls=len(group),
            errors=sum(bool(request.error) for request in group),
            bytes=sum(request.bytes for request in group),
            mapped=sum(request.mapped for request in group),
            latencies=[time for request in group if (time := request.latency) is not None],
            own=sum(request.own for request in group),
        )
        for (server, operation), group in groups.items()
    ]
    busy: dict[str, int] = defaultdict(int)
    for line in found:
        busy[line.server] += line.own
    return sorted(found, key=lambda line: (-busy[line.server], line.server, -line.own))


def overview(analysis: Analysis) -> Iterator[str]:
    counts, names = analysis.counts, analysis.names
    span = names.duration(analysis.end - analysis.start)
    yield f"{counts.total():,} events in {span} {names.unit}, {analysis.description.lost:,} lost"
    yield (
        f"messages {counts[Kind.MESSAGE]:,}, failed or timed out {counts[Kind.FAILURE]:,},"
        f" maps {counts[Kind.MAP]:,}, grants {counts[Kind.GRANT]:,},"
        f" unmaps {counts[Kind.UNMAP]:,}, page faults {counts[Kind.PAGE_FAULT]:,}"
    )
    if analysis.description.lost:
        yield "The lost events are the oldest. `run --trace-size` makes room for more."


def table(requests: Sequence[Request], names: Names) -> Table:
    result = Table("server", "operation", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in "calls", "errors", "bytes", "mapped", "median", "slowest", "total", "own":
        result.add_column(heading, justify="right")
    for line in lines(requests, names):
        counts = line.calls, line.errors, line.bytes, line.mapped
        times = ["-"] * 3
        if ended := line.latencies:
            times = [names.duration(time) for time in (median_low(ended), max(ended), sum(ended))]
        result.add_row(
            line.server,
            line.operation,
            *(f"{count:,}" if count else "-" for count in counts),
            *times,
            names.duration(line.own),
        )
    return result
