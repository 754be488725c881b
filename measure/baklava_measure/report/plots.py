"""The report's plots, each as the text of an SVG image."""

import io
from collections.abc import Iterable, Mapping, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from ..results import MEASURES, TIME, Measure, Results
from ..rows import Row, size_name
from ..suites import MODES

WIDTH_INCHES = 10
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
LINES = {"direct": "-", "proxied": "--"}
PLAIN_NUMBERS = "{x:,.10g}"


def _figure(lines: int, height: float, columns: int = len(MEASURES)) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    figure.subplots(lines, columns)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e4e4e4")
        axes.set_axisbelow(True)
    return figure, figure.axes


def _svg(figure: Figure) -> str:
    labelled = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(labelled.values(), labelled, loc="outside upper center", ncols=7, frameon=False)
    text = io.StringIO()
    # Text stays text, and the same rows give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "baklava"}):
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)
    return "<svg" + text.getvalue().partition("<svg")[2]


def _mode_style(mode: str) -> dict[str, object]:
    if mode == "auto":  # It lies on the line of the mode that it picks, and must not hide that.
        return {"color": "black", "linestyle": "", "marker": "o", "fillstyle": "none"}
    others = [name for name in MODES if name != "auto"]
    return {"color": COLOURS[others.index(mode) % len(COLOURS)] if mode in others else "grey"}


def _curve(axes: Axes, rows: Iterable[Row], measure: Measure, style: Mapping[str, object]) -> None:
    # Bytes a microsecond are megabytes a second.
    points = sorted(
        (row.bytes, row.bytes / cost) for row in rows if row.bytes if (cost := measure.of(row))
    )
    if points:
        axes.plot(*zip(*points, strict=True))[0].set(**style)


def _scale_for_throughput(
    axes: Axes, measure: Measure, sizes: Sequence[int], step: int = 4
) -> None:
    """Marks every `step`th power of two."""
    axes.set(xscale="log", yscale="log")
    ticks = [1 << power for power in range(0, max(sizes, default=1).bit_length(), step)]
    axes.set_xticks(ticks, [size_name(size) for size in ticks])
    axes.set_ylabel("MB/s" if measure is TIME else "bytes an instruction")
    axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_minor_locator(NullLocator())


def throughput(transfers: Results) -> str:
    """The modes of one operation side by side: a line of panels for each path."""
    paths = transfers.names("path")
    figure, panels = _figure(len(paths), 0.4 + 3.2 * len(paths))
    for index, axes in enumerate(panels):
        path, measure = paths[index // 2], MEASURES[index % 2]
        for mode in transfers.names("mode"):
            style = {"label": mode, **_mode_style(mode)}
            _curve(axes, transfers.where(path=path, mode=mode).rows, measure, style)
        axes.sharey(panels[index % 2])
        axes.set_title(f"{path.capitalize()}: {measure.title.lower()}")
        _scale_for_throughput(axes, measure, transfers.numbers("bytes"))
    return _svg(figure)


def proxying(transfers: Results) -> str:
    """The thesis's figures: for each mode, direct against proxied, in time."""
    modes = transfers.names("mode")
    lines = -(-len(modes) // 4)
    figure, panels = _figure(lines, 0.4 + 2.6 * lines, columns=min(len(modes), 4))
    for axes, mode in zip(panels, modes, strict=False):
        for path, colour in zip(transfers.names("path"), COLOURS, strict=False):
            style = {"label": path, "color": colour, "linestyle": LINES.get(path, ":")}
            _curve(axes, transfers.where(mode=mode, path=path).rows, TIME, style)
        axes.sharey(panels[0])
        axes.set_title(mode)
        _scale_for_throughput(axes, TIME, transfers.numbers("bytes"), step=10)
    for axes in panels[len(modes) :]:
        axes.remove()
    return _svg(figure)


def depth(reads: Results) -> str:
    figure, panels = _figure(1, 3.2)
    for axes, measure in zip(panels, MEASURES, strict=True):
        for path, colour in zip(reads.names("path"), COLOURS, strict=False):
            rows = sorted(reads.where(path=path).rows, key=lambda row: row.depth or 0)
            depths, costs = [row.depth or 0 for row in rows], [measure.of(row) for row in rows]
            axes.plot(depths, costs, LINES.get(path, ":"), marker="o", color=colour, label=path)
        axes.set(title=measure.title, xlabel="servers", ylabel=measure.unit)
        axes.set(xticks=reads.numbers("depth"), ylim=(0, None))
        axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    return _svg(figure)


def bars(cases: Sequence[str], series: Mapping[str, Sequence[Row | None]]) -> str:
    """For each case, a bar of each series."""
    figure, panels = _figure(1, 1.2 + len(cases) * (0.1 + 0.12 * len(series)))
    thickness = 0.8 / len(series)
    for axes, measure in zip(panels, MEASURES, strict=True):
        for index, (label, rows) in enumerate(series.items()):
            found = {place: measure.of(row) for place, row in enumerate(rows) if row}
            places = [place - 0.4 + thickness * (index + 0.5) for place in found]
            colour = COLOURS[index % len(COLOURS)]
            axes.barh(places, list(found.values()), thickness, label=label, color=colour)
        axes.set(title=measure.title, xscale="log", ylim=(len(cases) - 0.5, -0.5))
        axes.set_xlabel(f"{measure.unit}, on a logarithmic scale; shorter is better")
        axes.set_yticks(range(len(cases)), cases if axes is panels[0] else [""] * len(cases))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.grid(False)
    return _svg(figure)
