"""What the report says, apart from how it is written out: sections of plots and tables."""

from collections.abc import Iterator
from dataclasses import replace

from ..jobs import ratios
from ..jobs.suite import DISKS, TITLES
from ..queues import report as queues
from ..results import NATIVE, OURS, Results
from ..rows import FUSE, SYSTEM_NAMES, Row, cost_text, layers_name
from ..sqlite import suite as sqlite
from ..store import tables as store_tables
from . import cost, method, own_stacks, plots, transfers
from .findings import NEARLY, Finding, findings
from .parts import Plot, Section, Table
from .targets import HEADING, case_name, counterpart, targets, workloads

TRANSFERS = (
    "pread, and pwrite over existing bytes, on access, fat and ramdisk. Direct, the app's routes"
    " lead to the ramdisk; proxied, both layers have bypass = false."
)
# The suites that get a table alone, with its title and text.
LISTINGS = (
    ("scaling", "Scaling", "Warm operations, with one dimension at a time ten times as big."),
    ("lookups", "Lookups", "The mean cost of finding one of many files."),
    (
        "recovery",
        "Recovery",
        "From the kill of fat on a dirty 64 MiB volume until an open file has taken an append.",
    ),
    ("ipc", "IPC", "A round trip to a server in another address space."),
)


def _targets(results: Results) -> Iterator[Section]:
    if not (found := targets(results)):
        return
    verdicts = [target.verdict for target in found]
    text = "Baklava's own goals, for its own kernel and servers:"
    text += f" {verdicts.count('met')} met, {verdicts.count('missed')} missed"
    if unknown := verdicts.count("not measured"):
        text += f", and {unknown} with nothing to compare to, as without --vs linux"
    table = Table(HEADING, [target.cells for target in found], words=2)
    yield Section("Targets", f"{text}. Each figure stands beside its limit.", tables=[table])


def _shares(results: Results) -> Iterator[Section]:
    for system in OURS:
        if lines := list(ratios.summary(results, system)):
            text = (
                "As a share of the better of Linux's vfat and ext4 for each job, and last as a"
                " share of tmpfs. The mean is geometric."
            )
            title = f"Whole jobs: {SYSTEM_NAMES[system]} beside Linux"
            yield Section(title, text, tables=[Table(ratios.SUMMARY_HEADING, lines)])


def _jobs(results: Results) -> Iterator[Section]:
    for suite, disk in DISKS.items():
        if rows := results.where(suite=suite):
            jobs = rows.names("op")
            series = {
                SYSTEM_NAMES.get(name, name): [rows.one(system=name, op=job) for job in jobs]
                for name in rows.names("system")
            }
            svg = plots.dots([TITLES.get(job, job) for job in jobs], series)
            heading, *lines = ratios.table(rows, titled=True)
            text = (
                "Each job is timed from its first call to its last, with nothing warmed up. A share"
                " is Baklava's cost over that of the better of vfat and ext4."
            )
            plot = Plot(suite, f"The cost of each job on {disk}", svg)
            table = Table(heading, lines, "Figures: millions of instructions (ms)")
            yield Section(f"Jobs on {disk}", text, [plot], [table])


def _sqlite(results: Results) -> Iterator[Section]:
    if rows := results.where(suite=sqlite.NAME):
        heading, *lines = sqlite.table(rows)
        text = (
            "Millions of instructions (ms) for all of speedtest1, built from unchanged sources and"
            " run on a ramdisk. Most of that is SQLite's own work. A share is Baklava's cost over"
            " that of Linux on the same format."
        )
        yield Section("SQLite's speedtest1", text, tables=[Table(heading, lines)])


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
    lines = [
        [case, *map(cost_text, rows)] for case, *rows in zip(cases, *series.values(), strict=True)
    ]
    return [Plot(name, caption, plots.dots(cases, series))], [
        Table(["Operation", *series], lines, "Figures")
    ]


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


def _depth(results: Results, system: str) -> Iterator[Section]:
    if reads := results.where(system=system, suite="depth"):
        depths = reads.numbers("depth")
        lines = [
            [path, *(cost_text(reads.one(path=path, depth=depth)) for depth in depths)]
            for path in reads.names("path")
        ]
        plot = Plot(f"{system}-depth", "Cost against the number of servers", plots.depth(reads))
        text = "A 4 KiB pread in string mode, through a ramdisk, then FAT, then access servers."
        yield Section(
            "Depth", text, [plot], [Table(["Servers", *map(str, depths)], lines, "Figures")]
        )


def _layers(results: Results, system: str) -> Iterator[Section]:
    if reads := results.where(system=system, suite="layers"):
        modes = reads.names("mode")
        lines = [
            [layers_name(depth), *(cost_text(reads.one(depth=depth, mode=mode)) for mode in modes)]
            for depth in reads.numbers("depth")
        ]
        text = "A 4 KiB pread of a file on a ramdisk, opened with and without three more layers."
        yield Section("Layers", text, tables=[Table(["Servers", *modes], lines)])


def _listing(results: Results, suite: str, title: str, text: str) -> Iterator[Section]:
    if rows := results.where(suite=suite):
        systems = rows.names("system")
        cases: dict[str, dict[str, Row]] = {}
        for row in rows.rows:
            cases.setdefault(case_name(row), {})[row.system] = row
        lines = [
            [name, *(cost_text(by.get(each)) for each in systems)] for name, by in cases.items()
        ]
        heading = ["Operation", *(SYSTEM_NAMES.get(name, name) for name in systems)]
        yield Section(title, text, tables=[Table(heading, lines)])


def _sections_of(results: Results, system: str) -> Iterator[Section]:
    ours = results.where(system=system)
    suffix = "" if system == NATIVE else f": {SYSTEM_NAMES[system]}"
    for section in (
        *transfers.copying_and_mapping(ours, system),
        *transfers.modes(ours, system, TRANSFERS),
        *_depth(results, system),
        *_findings(results, system),
        *_layers(results, system),
    ):
        yield replace(section, title=section.title + suffix)


def sections(results: Results) -> list[Section]:
    """A user's stacks come first. Of the rest, those with plots do, and our targets come last."""
    theirs = [
        section
        for number, stack in enumerate(cost.own_stacks(results), 1)
        for section in own_stacks.sections(stack, f"stack{number if number > 1 else ''}")
    ]
    built_in = results.where(stack=None)
    ours = [
        *(section for system in OURS for section in _sections_of(built_in, system)),
        *_jobs(built_in),
        *_workloads(built_in),
        *_shares(built_in),
        *_sqlite(built_in),
        *queues.sections(built_in),
        *store_tables.sections(built_in),
        *(section for listing in LISTINGS for section in _listing(built_in, *listing)),
    ]
    ours.sort(key=lambda section: not section.plots)
    return [*theirs, *ours, method.section(results), *_targets(results)]
