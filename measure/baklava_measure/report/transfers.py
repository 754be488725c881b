"""The sections on transfers, for our stack or a user's. `name` starts the names of the plots."""

from collections.abc import Iterator

from ..results import INSTRUCTIONS, MEASURES, Results
from ..rows import cost_text, size_name
from . import plots
from .crossover import races
from .parts import Plot, Section, Table

LABELS = "copying (string mode)", "mapping for one call (fpage mode)"
BARE_LABELS = "copying a string", "mapping and unmapping"


def copying_and_mapping(results: Results, name: str) -> Iterator[Section]:
    drawn, lines = [], []
    for op, each in races(results).items():
        if found := [race for race in each if race.has(INSTRUCTIONS)]:
            bare = op == "ipc"
            caption = "One message, whose mapped pages nobody touches" if bare else f"One {op}"
            svg = plots.crossovers(found, BARE_LABELS if bare else LABELS)
            drawn.append(Plot(f"{name}-crossover-{op}", caption, svg))
            lines += [[race.title, *map(race.verdict, MEASURES)] for race in found]
    if drawn:
        text = (
            "A copy costs for each byte, again at each server. Mapping the pages has a high fixed"
            " cost, but only the last server copies. A dotted line marks the size from which"
            " mapping stays cheaper, interpolated between the measured sizes. Both axes are"
            " logarithmic."
        )
        heading = ["Transfer", *(measure.title for measure in MEASURES)]
        table = Table(heading, lines, "Figures: the crossovers", words=3)
        yield Section("Where copying and mapping cross over", text, drawn, [table])


def modes(results: Results, name: str, text: str) -> Iterator[Section]:
    transfers = results.where(suite="transfer")
    drawn, tables = [], []
    for op in transfers.names("op"):
        rows = transfers.where(op=op)
        found, paths = rows.names("mode"), rows.names("path")
        if found and paths and len(rows.numbers("bytes")) > 1:
            caption = f"Throughput of {op} against size"
            drawn.append(Plot(f"{name}-{op}", caption, plots.throughput(rows)))
            if op == "read" and not rows.names("stack"):
                caption = "Direct and proxied reads in each mode, as the thesis draws them"
                drawn.append(Plot(f"{name}-proxying", caption, plots.proxying(rows)))
        for path in paths:
            grid = rows.where(path=path)
            lines = [
                [size_name(size), *(cost_text(grid.one(bytes=size, mode=mode)) for mode in found)]
                for size in grid.numbers("bytes")
            ]
            tables.append(Table(["Size", *found], lines, f"Figures: {op}, {path}"))
    if transfers:
        yield Section("Transfer modes", text, drawn, tables)
