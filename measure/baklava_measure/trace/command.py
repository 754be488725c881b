"""One `baklava trace`: picks requests, and prints or exports them."""

import heapq
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table

from baklava.errors import BaklavaError
from baklava.machine import saving
from baklava.tracing import file

from . import hops, perfetto, summary
from .requests import Analysis, Request

FIRST_TASK = 64 << 32  # Below it are interrupts, sigma0 and the root task.


@dataclass(frozen=True)
class Choice:
    operation: str | None
    server: str | None
    client: str | None
    slowest: int | None
    number: int | None


def _narrow(
    requests: list[Request], option: str, wanted: str | None, name: Callable[[Request], str]
) -> list[Request]:
    if wanted is None:
        return requests
    present = set(map(name, requests))
    matching = {wanted} & present or {found for found in present if found.endswith(f".{wanted}")}
    if not matching:
        choices = ", ".join(sorted(present)) or "none"
        raise BaklavaError(f"{option}: no request has '{wanted}'; there are: {choices}")
    return [request for request in requests if name(request) in matching]


def _select(analysis: Analysis, choice: Choice) -> list[Request]:
    thread = analysis.names.thread
    found = _narrow(analysis.requests, "--client", choice.client, lambda r: thread(r.client))
    found = _narrow(found, "--server", choice.server, lambda r: thread(r.server))
    return _narrow(found, "--operation", choice.operation, lambda r: r.operation)


def _of_apps(analysis: Analysis) -> list[Request]:
    """Leaves out booting, and calls that only wait, as for a key or a child."""
    return [
        request
        for request in analysis.requests
        if not request.parent
        and request.client >= FIRST_TASK
        and analysis.names.thread(request.server) in analysis.description.servers
    ]


def _to_draw(analysis: Analysis, choice: Choice, selected: list[Request]) -> list[Request]:
    if choice.number is not None:
        if not 1 <= choice.number <= len(analysis.requests):
            raise BaklavaError(f"--request: the trace has requests 1 to {len(analysis.requests)}")
        return [analysis.requests[choice.number - 1]]
    if selected is analysis.requests:
        selected = _of_apps(analysis) or selected
    return heapq.nlargest(choice.slowest or 1, selected, key=lambda request: request.latency or 0)


def _print(table: Table) -> None:
    """Never folded to fit, and with no markup in a task's name."""
    console = Console(width=10_000, markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(table)
    print("", *(line.rstrip() for line in captured.get().splitlines()), sep="\n")


def _export(analysis: Analysis, source: Path, path: Path) -> None:
    def write(descriptor: int) -> None:
        with os.fdopen(descriptor, "w", encoding="utf-8", closefd=False) as output:
            perfetto.export(analysis, output)

    saving.save(path, write, "--perfetto", [source])


def run(path: Path, choice: Choice, export_to: Path | None) -> None:
    if choice.number is not None and choice != Choice(None, None, None, None, choice.number):
        raise BaklavaError("--request goes with none of --slowest, --operation, --server, --client")
    trace = file.read(path)
    if export_to:
        saving.check_destinations({"": export_to}, "--perfetto")
        if export_to.exists() and file.is_trace(export_to):
            raise BaklavaError(f"--perfetto: {export_to} is a trace, and would be lost")
    analysis = Analysis(trace)
    selected = _select(analysis, choice)
    draws = choice.slowest or choice.operation or choice.number is not None
    drawn = _to_draw(analysis, choice, selected) if draws else []
    if export_to:
        _export(analysis, path, export_to)
    print(*summary.overview(analysis), sep="\n")
    if not choice.slowest and choice.number is None:
        print(f"Times are in {analysis.names.unit}.")
        _print(summary.table(selected, analysis.names))
    for request in drawn:
        _print(hops.tree(request, analysis.names))
