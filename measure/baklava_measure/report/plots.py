"""The report's plots, each as the text of an SVG image. Each measure that the rows have gets a
column of panels, and times show the quartiles of their samples."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from ..results import MEASURES, TIME, Measure, Results
from ..rows import Row, size_name
from ..suites import MODES
from .crossover import Race

WIDTH_INCHES = 10
PANEL_INCHES = 3.5
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes say the same again.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "osD^vP"
LIGHT, DARK = "#e4e4e4", "#444444"
PLAIN_NUMBERS = "{x:,.10g}"
# The same rows give the same bytes, and a user's dollar signs are no formula.
matplotlib.rcParams.update(
    {"svg.fonttype": "none", "svg.hashsalt": "baklava", "text.parse_math": False, "font.size": 11}
)

Style = Mapping[str, Any]
Series = Mapping[str, Sequence[Row | None]]


def _style(index: int, label: str, **more: object) -> Style:
    index %= len(COLOURS)
    return {"label": label, "color": COLOURS[index], "marker": MARKERS[index], "ms": 4.5, **more}


def _measures(rows: Iterable[Row | None]) -> Sequence[Measure]:
    return MEASURES if any(row and row.ns is not None for row in rows) else MEASURES[:1]


def _figure(lines: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    figure.subplots(lines, columns, gridspec_kw={"hspace": 0.09, "wspace": 0.06})
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=LIGHT)
        axes.set_axisbelow(True)
    return figure, figure.axes


def _grid(
    lines: int, measures: Sequence[Measure]
) -> tuple[Figure, list[tuple[int, Measure, Axes]]]:
    """Each panel comes after its line's number and its measure. A column has one scale."""
    figure, panels = _figure(lines, len(measures), 0.4 + PANEL_INCHES * lines)
    for index, axes in enumerate(panels[len(measures) :]):
        axes.sharey(panels[index % len(measures)])
    places = ((line, measure) for line in range(lines) for measure in measures)
    return figure, [(*place, axes) for place, axes in zip(places, panels, strict=True)]


def _svg(figure: Figure) -> str:
    labelled = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = max(1, min(len(labelled), 110 // (max(map(len, labelled), default=0) + 6)))
    if labelled:
        place: Final = "outside upper center"
        figure.legend(labelled.values(), labelled, loc=place, ncols=columns, frameon=False)
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The reader's browser draws the text.
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)
    return "<svg" + text.getvalue().partition("<svg")[2]


def _quartiles(row: Row, measure: Measure) -> tuple[float, float]:
    if measure is TIME and row.ns_q1 and row.ns_q3:
        return row.ns_q1 / TIME.divisor, row.ns_q3 / TIME.divisor
    return measure.of(row), measure.of(row)


def _mark_decades(axis: Axis, numbers: str | EngFormatter = PLAIN_NUMBERS, most: int = 12) -> None:
    """For a logarithmic axis that has all its data. A short one is marked at 2 and 5 too."""
    low, high = sorted(axis.get_data_interval())
    steps = (1.0,) if high > 10 ** (most / 6) * low > 0 else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps, numticks=most))
    axis.set_major_formatter(numbers)
    axis.set_minor_locator(NullLocator())


def _curve(
    axes: Axes, rows: Results, measure: Measure, style: Style, as_rate: bool = False
) -> None:
    """Against size. Bytes a microsecond are megabytes a second."""
    points = sorted(
        (size, *(size / x if as_rate else x for x in (measure.of(row), *_quartiles(row, measure))))
        for row in rows.rows
        if (size := row.bytes) and measure.of(row)
    )
    if points:
        sizes, middle, low, high = zip(*points, strict=True)
        axes.plot(sizes, middle, **style)
        if low != high:
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.2, linewidth=0)


def _scale_by_size(axes: Axes, unit: str, step: int = 4) -> None:
    """Marks every `step`th power of two."""
    axes.set(xlabel="size of one transfer", ylabel=unit)
    if not axes.lines:
        return
    axes.set(xscale="log", yscale="log")
    low, high = axes.xaxis.get_data_interval()
    ticks = [1 << power for power in range(0, 64, step) if low <= 1 << power <= high]
    axes.set_xticks(ticks, [size_name(size) for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    _mark_decades(axes.yaxis)


def _rate_unit(measure: Measure) -> str:
    return f"{'MB/s' if measure is TIME else 'bytes / instruction'} (more is better)"


def _mode_style(mode: str) -> Style:
    if mode == "auto":  # It lies on the line of the mode that it picks, and must not hide that.
        return _style(0, mode, color="black", linestyle="", ms=9, fillstyle="none")
    return _style(MODES.index(mode), mode) if mode in MODES else _style(0, mode, color="grey")


def throughput(transfers: Results) -> str:
    """The modes of one operation side by side: a line of panels for each path."""
    paths = transfers.names("path")
    figure, panels = _grid(len(paths), _measures(transfers.rows))
    for line, measure, axes in panels:
        for mode in transfers.names("mode"):
            rows = transfers.where(path=paths[line], mode=mode)
            _curve(axes, rows, measure, _mode_style(mode), as_rate=True)
        axes.set_title(f"{paths[line].capitalize()}: {measure.title.lower()}")
        _scale_by_size(axes, _rate_unit(measure))
    return _svg(figure)


def proxying(transfers: Results) -> str:
    """The thesis's figures: for each mode, direct against proxied, in time if that is known."""
    modes, measure = transfers.names("mode"), _measures(transfers.rows)[-1]
    lines = -(-len(modes) // 4)
    figure, panels = _figure(lines, min(len(modes), 4), 0.7 + 2.5 * lines)
    for axes, mode in zip(panels, modes, strict=False):
        for index, path in enumerate(transfers.names("path")):
            style = _style(index, path, linestyle="--" if index else "-", ms=3)
            _curve(axes, transfers.where(mode=mode, path=path), measure, style, as_rate=True)
        axes.sharey(panels[0])
        _scale_by_size(axes, "", step=10)
        axes.set(title=mode, xlabel="")
    for axes in panels[len(modes) :]:
        axes.remove()
    figure.supxlabel("size of one transfer", fontsize="medium")
    figure.supylabel(_rate_unit(measure), fontsize="medium")
    return _svg(figure)


def crossovers(races: Sequence[Race], labels: Sequence[str]) -> str:
    figure, panels = _grid(len(races), _measures(races[0].copying.rows))
    for line, measure, axes in panels:
        race = races[line]
        for index, rows in enumerate((race.copying, race.mapping)):
            _curve(axes, rows, measure, _style(index, labels[index]))
        axes.set_title(f"{race.title}: {measure.title.lower()}")
        _scale_by_size(axes, f"{measure.unit} (less is better)")
        if size := race.crossover(measure):
            axes.axvline(size, ymax=0.88, color=DARK, linestyle=":")
        axes.text(0.03, 0.97, race.verdict(measure), transform=axes.transAxes, va="top", color=DARK)
    return _svg(figure)


def with_and_without(whole: Results, bare: Results, without: str) -> str:
    """The cost of one mode against size: a line of panels for each operation."""
    ops = whole.names("op")
    figure, panels = _grid(len(ops), _measures(whole.rows))
    for line, measure, axes in panels:
        for index, path in enumerate(whole.names("path")):
            hollow = {"linestyle": "--", "linewidth": 1, "fillstyle": "none", "ms": 9}
            for rows, style in (
                (whole, _style(index, f"{path}, with {without}")),
                (bare, _style(index, f"{path}, without", **hollow)),
            ):
                _curve(axes, rows.where(op=ops[line], path=path), measure, style)
        axes.set_title(f"{ops[line].capitalize()}: {measure.title.lower()}")
        _scale_by_size(axes, f"{measure.unit} (less is better)")
    return _svg(figure)


def depth(reads: Results) -> str:
    figure, panels = _grid(1, _measures(reads.rows))
    for _, measure, axes in panels:
        for index, path in enumerate(reads.names("path")):
            rows = sorted(reads.where(path=path).rows, key=lambda row: row.depth or 0)
            depths = [row.depth or 0 for row in rows]
            axes.plot(depths, [*map(measure.of, rows)], **_style(index, path))
            low, high = zip(*(_quartiles(row, measure) for row in rows), strict=True)
            axes.fill_between(depths, low, high, color=COLOURS[index % 2], alpha=0.2, linewidth=0)
        axes.set(title=measure.title, xlabel="servers", ylabel=f"{measure.unit} (less is better)")
        axes.set(xticks=reads.numbers("depth"), ylim=(0, None))
        axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    return _svg(figure)


def _listing(
    cases: Sequence[str], series: Series, inches: float
) -> tuple[Figure, list[tuple[Measure, Axes]]]:
    """A striped line for each case."""
    measures = _measures(row for rows in series.values() for row in rows)
    figure, panels = _figure(1, len(measures), 1.4 + len(cases) * inches)
    for axes, measure in zip(panels, measures, strict=True):
        axes.set(title=measure.title, ylim=(len(cases) - 0.5, -0.5))
        axes.set_yticks(range(len(cases)), cases if axes is panels[0] else [""] * len(cases))
        axes.tick_params(axis="y", length=0)
        axes.yaxis.grid(False)
        for place in range(0, len(cases), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    return figure, list(zip(measures, panels, strict=True))


def dots(cases: Sequence[str], series: Series) -> str:
    """For each case, the cost of each series. The scale is logarithmic, where a bar's length would
    mean nothing."""
    figure, panels = _listing(cases, series, 0.16 + 0.04 * len(series))
    for measure, axes in panels:
        scale = 1e6 if measure is TIME else 1  # to seconds
        for index, (label, rows) in enumerate(series.items()):
            shift = 0.6 * ((index + 0.5) / len(series) - 0.5)
            found = {at + shift: row for at, row in enumerate(rows) if row and measure.of(row)}
            costs = [measure.of(row) / scale for row in found.values()]
            style = _style(index, label, linestyle="", ms=5.5)
            axes.plot(costs, list(found), **style)
            for place, row in found.items():
                low, high = (each / scale for each in _quartiles(row, measure))
                if low != high:
                    axes.plot([low, high], [place, place], color=style["color"], linewidth=1)
        unit = "time" if measure is TIME else measure.unit
        axes.set(xscale="log", xlabel=f"{unit}, log scale (less is better)")
        _mark_decades(
            axes.xaxis, EngFormatter("s") if measure is TIME else EngFormatter(sep=""), most=6
        )
    return _svg(figure)


def ratios(cases: Sequence[str], series: Series, bases: Series) -> str:
    """For each case, a bar of each series, as a multiple of its base."""
    figure, panels = _listing(cases, series, 0.07 + 0.15 * len(series))
    thickness = 0.84 / len(series)
    for measure, axes in panels:
        for index, (label, rows) in enumerate(series.items()):
            for at, (row, base) in enumerate(zip(rows, bases[label], strict=True)):
                if not (row and base and (ratio := measure.ratio(row, base))):
                    continue
                place = at - 0.42 + thickness * (index + 0.5)
                colour = COLOURS[4 * index % len(COLOURS)]  # a dark one, and a light one
                axes.barh(place, ratio, thickness, label=label, color=colour)
                (low, high), (least, most) = _quartiles(row, measure), _quartiles(base, measure)
                if low != high:
                    axes.plot([low / most, high / least], [place, place], color="black", lw=0.8)
                axes.text(max(high / least, 1), place, f" {ratio:.2f}", size=9, va="center")
        axes.axvline(1, color=DARK, linewidth=1)
        axes.set(xlabel="times the cost without", xlim=(0, 1.12 * axes.get_xlim()[1]))
    return _svg(figure)
