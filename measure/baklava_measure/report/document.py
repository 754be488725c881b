"""What the report says, apart from how it is written out: sections of plots and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..jobs import ratios
from ..jobs.suite import DISKS, TITLES
from ..results import OURS, TIME, Results
from ..rows import FUSE, SYSTEM_NAMES, Row, layers_name, size_name
from . import plots
from .findings import NEARLY, Finding, findings
from .targets import HEADING, case_name, counterpart, targets, workloads


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Table:
    heading: Sequence[str]
    lines: Sequence[Sequence[str]]
    folded_under: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    plots: Sequence[Plot] = field(default_factory=list)
    tables: Sequence[Table] = field(default_factory=list)


def _cost(row: Row | None) -> str:
    if row is None:
        return ""
    if row.ns is None:
        return f"{row.instructions:,}"
    time = TIME.of(row)
    return f"{row.instructions:,} ({time:,.{2 if time < 1 else 1 if time < 100 else 0}f})"


def _targets(results: Results, system: str) -> Iterator[Section]:
    if not (found := targets(results, system)):
        return
    verdicts = [target.verdict for target in found]
    text = f"{verdicts.count('met')} met, {verdicts.count('missed')} missed"
    if unknown := verdicts.count("not measured"):
        text += f", and {unknown} with nothing to compare to, as without --vs linux"
    table = Table(HEADING, [target.cells for target in found])
    yield Section("Targets", f"{text}. Each figure stands beside its limit.", tables=[table])


def _jobs(results: Results) -> Iterator[Section]:
    for system in OURS:
        if lines := list(ratios.summary(results, system)):
            text = (
                "As a share of the better of Linux's vfat and ext4 for each job, and last as a"
                " share of tmpfs. The mean is geometric. The targets are about the first line."
            )
            title = f"Whole jobs: {SYSTEM_NAMES[system]} beside Linux"
            yield Section(title, text, tables=[Table(ratios.SUMMARY_HEADING, lines)])
    for suite, disk in DISKS.items():
        if rows := results.where(suite=suite):
            jobs = rows.names("op")
            series = {
                SYSTEM_NAMES.get(name, name): [rows.one(system=name, op=job) for job in jobs]
                for name in rows.names("system")
            }
            bars = plots.bars([TITLES.get(job, job) for job in jobs], series)
            heading, *lines = ratios.table(rows, titled=True)
            text = (
                "Here a cost is millions of instructions (milliseconds) for the whole job, with"
                " nothing warmed up. Any last two columns are Baklava's costs as a share of the"
                " better of vfat and ext4."
            )
            plot = Plot(suite, f"The cost of each job on {disk}", bars)
            yield Section(f"Jobs on {disk}", text, [plot], [Table(heading, lines)])


def _finding(finding: Finding) -> list[str]:
    percents = finding.percents.values()
    spread = f" ({min(percents)} to {max(percents)})" if len(percents) > 1 else ""
    return [
        *(finding.claim, f"{finding.low} to {finding.high}%", finding.measure.title.lower()),
        f"{finding.typical}%{spread}",
        f"{len(finding.sizes_within)} of {len(percents)}",
        finding.verdict,
    ]


def _findings(results: Results, system: str) -> Iterator[Section]:
    if lines := [_finding(finding) for finding in findings(results, system)]:
        heading = ["Finding", "Thesis", "Measured in", "Here", "Sizes that agree", "Verdict"]
        text = (
            "Reads: the median over the sizes, then the extremes. Mappings are fpage mode, from"
            " 4 KiB up. The thesis had one proxy and this stack has two, so one is charged half of"
            " what both add. The thesis measured time."
            f" Nearly is within {NEARLY} points."
        )
        yield Section("The thesis's findings", text, tables=[Table(heading, lines)])


def _comparison(
    name: str, caption: str, cases: list[str], series: dict[str, list[Row | None]]
) -> tuple[list[Plot], list[Table]]:
    series = {label: rows for label, rows in series.items() if any(rows)}
    lines = [[case, *map(_cost, rows)] for case, *rows in zip(cases, *series.values(), strict=True)]
    return [Plot(name, caption, plots.bars(cases, series))], [Table(["", *series], lines)]


def _workloads(results: Results) -> Iterator[Section]:
    systems = {name: SYSTEM_NAMES.get(name, name) for name in results.names("system")}
    cases = {case_name(row): row for name in systems for row in workloads(results, name)}

    if aligned := {name: row for name, row in cases.items() if row.aligned is not False}:
        series = {
            label: [counterpart(results, row, name) for row in aligned.values()]
            for name, label in systems.items()
        }
        text = "POSIX calls, warm. Baklava's go through access, with a deny rule, fat and ramdisk."
        parts = _comparison("files", "The cost of each warm operation", list(aligned), series)
        yield Section("Files and PostMark", text, *parts)

    if paired := {name: row for name, row in cases.items() if row.cold is False}:
        series = {
            f"{label}, {'cold' if cold else 'warm'}": [
                counterpart(results, replace(row, cold=cold), name) for row in paired.values()
            ]
            for name, label in systems.items()
            for cold in (False, True)
            if name != FUSE or len(systems) == 1  # It caches nothing, so is never warm.
        }
        text = (
            "Cold is the first access after open. On an unaligned volume each cluster starts in"
            " the middle of a page."
        )
        parts = _comparison("cold", "The first access beside later ones", list(paired), series)
        yield Section("Warm beside cold", text, *parts)


def _transfer(results: Results, system: str) -> Iterator[Section]:
    transfers = results.where(system=system, suite="transfer")
    drawn, tables = [], []
    for op in transfers.names("op"):
        rows = transfers.where(op=op)
        modes, paths = rows.names("mode"), rows.names("path")
        if modes and paths and len(rows.numbers("bytes")) > 1:
            caption = f"Throughput of {op} against size"
            drawn.append(Plot(f"{system}-{op}", caption, plots.throughput(rows)))
            if op == "read":
                caption = "Direct and proxied reads in each mode, as the thesis draws them"
                drawn.append(Plot(f"{system}-proxying", caption, plots.proxying(rows)))
        for path in paths:
            grid = rows.where(path=path)
            lines = [
                [size_name(size), *(_cost(grid.one(bytes=size, mode=mode)) for mode in modes)]
                for size in grid.numbers("bytes")
            ]
            tables.append(Table(["", *modes], lines, folded_under=f"Figures: {op}, {path}"))
    if transfers:
        text = (
            "pread, and pwrite over existing bytes, on access, fat and ramdisk. Direct, the app's"
            " routes lead to the ramdisk; proxied, both layers have bypass = false."
        )
        yield Section("Transfer modes", text, drawn, tables)


def _depth(results: Results, system: str) -> Iterator[Section]:
    if reads := results.where(system=system, suite="depth"):
        depths = reads.numbers("depth")
        lines = [
            [path, *(_cost(reads.one(path=path, depth=depth)) for depth in depths)]
            for path in reads.names("path")
        ]
        plot = Plot(f"{system}-depth", "Cost against the number of servers", plots.depth(reads))
        text = "A 4 KiB pread in string mode, through a ramdisk, then FAT, then access servers."
        yield Section("Depth", text, [plot], [Table(["Servers", *map(str, depths)], lines)])


def _layers(results: Results, system: str) -> Iterator[Section]:
    if reads := results.where(system=system, suite="layers"):
        modes = reads.names("mode")
        lines = [
            [layers_name(depth), *(_cost(reads.one(depth=depth, mode=mode)) for mode in modes)]
            for depth in reads.numbers("depth")
        ]
        text = "A 4 KiB pread of a file on a ramdisk, opened with and without three more layers."
        yield Section("Layers", text, tables=[Table(["", *modes], lines)])


def _listing(results: Results, suite: str, title: str, text: str) -> Iterator[Section]:
    if rows := results.where(suite=suite):
        systems = rows.names("system")
        cases: dict[str, dict[str, Row]] = {}
        for row in rows.rows:
            cases.setdefault(case_name(row), {})[row.system] = row
        lines = [[name, *(_cost(by.get(each)) for each in systems)] for name, by in cases.items()]
        heading = ["", *(SYSTEM_NAMES.get(name, name) for name in systems)]
        yield Section(title, text, tables=[Table(heading, lines)])


def sections(results: Results) -> list[Section]:
    verdicts: list[Section] = []
    curves: list[Section] = []
    for system in (name for name in OURS if results.where(system=name)):
        suffix = "" if system == OURS[0] else f": {SYSTEM_NAMES[system]}"
        groups = (verdicts, (_targets, _findings)), (curves, (_transfer, _depth, _layers))
        for into, parts in groups:
            for part in parts:
                into += [replace(each, title=each.title + suffix) for each in part(results, system)]
    return [
        *_jobs(results),
        *verdicts,
        *_workloads(results),
        *curves,
        *_listing(
            results,
            "scaling",
            "Scaling",
            "Warm operations, with one dimension at a time ten times as big.",
        ),
        *_listing(results, "lookups", "Lookups", "The mean cost of finding one of many files."),
        *_listing(
            results,
            "recovery",
            "Recovery",
            "From the kill of fat on a dirty 64 MiB volume until an open file has taken an append.",
        ),
        *_listing(results, "ipc", "IPC", "A round trip to a server in another address space."),
    ]
