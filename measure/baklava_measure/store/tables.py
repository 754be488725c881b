"""The store's part of a report."""

from collections.abc import Callable, Iterator

from ..jobs.ratios import mean_and_worst
from ..jobs.suite import TITLES
from ..report.parts import Section, Table
from ..results import MEASURES, OURS, Results
from ..rows import SYSTEM_NAMES, Row, cost_text, size_name
from .creates import LONGEST, LOOK_UP, LOOKUPS, PROCESSOR, START, WORST_LOOKUP
from .suite import BRANCHES, CREATE, CREATE_BLINDLY, CREATES, DISKS

CASES = {
    CREATE: "Create them all, and sync",
    CREATE + PROCESSOR: "The host's processor time for that",
    CREATE + LONGEST: "Its longest call",
    CREATE_BLINDLY: "The same with O_BLIND",
    CREATE_BLINDLY + PROCESSOR: "The host's processor time for that",
    CREATE_BLINDLY + LONGEST: "Its longest call",
    START: "Boot again, and mount",
    LOOK_UP: f"stat {LOOKUPS:,} at random",
    WORST_LOOKUP: "The worst one of those",
    "fork": "Fork",
    "snapshot": "Snapshot",
    "read_inherited": "Open, read and close a file that no fork has changed",
    "read_rewritten": "The same, for one that every fork has rewritten",
    "read_patched": "Read 4 KiB of a file of which every fork has rewritten a page",
    "reread_patched": "The same, once its pages are mapped",
}


def _title(op: str) -> str:
    changes = op.removeprefix("diff_")
    return f"diff, with {changes} files changed" if changes != op else CASES.get(op, op)


def _cell(row: Row | None, text: Callable[[Row], str | None]) -> str:
    return (text(row) or "") if row else ""


def _creates(rows: Results) -> Iterator[Table]:
    def requests(row: Row) -> str:
        count = "" if row.requests is None else f"{row.requests:,}"
        return f"{count} ({row.note})" if row.note else count

    def time(row: Row) -> str:
        return "" if row.ns is None else f"{row.ns / 1e6:,.0f}"

    names = {system: SYSTEM_NAMES.get(system, system) for system in rows.names("system")}
    columns = [
        (f"{name}, {unit}", system, text)
        for unit, text in (("requests", requests), ("ms", time))
        for system, name in names.items()
    ]
    for scale in rows.names("scale"):
        part = rows.where(scale=scale)
        lines = [
            [_title(op), *(_cell(part.one(op=op, system=by), text) for _, by, text in columns)]
            for op in sorted(part.names("op"), key=lambda op: not op.startswith(CREATE))
        ]
        yield Table([scale, *(heading for heading, _, _ in columns)], lines, CREATES)


def _branches(rows: Results, title: str) -> Iterator[Table]:
    def text(row: Row) -> str:
        added = "" if row.added_bytes is None else f", adds {size_name(row.added_bytes)}"
        return cost_text(row) + added

    groups: dict[tuple[str, ...], list[str]] = {}
    for op in rows.names("op"):
        groups.setdefault(tuple(rows.where(op=op).names("scale")), []).append(op)
    for scales, ops in groups.items():
        lines = [
            [_title(op), *(_cell(rows.one(op=op, scale=scale), text) for scale in scales)]
            for op in ops
        ]
        yield Table(["Operation", *scales], lines, title)


def _jobs(rows: Results, system: str, disk: str) -> Table:
    lines = []
    for store in rows.where(system=f"{system}-store").rows:
        fat = rows.one(system=system, op=store.op)
        shares = (measure.ratio(store, fat) for measure in MEASURES)
        lines.append(
            [
                TITLES.get(store.op, store.op),
                *(cost_text(row, whole_job=True) for row in (store, fat)),
                *(f"{share:.2f}" if share else "" for share in shares),
            ]
        )
    means = (mean_and_worst(rows, f"{system}-store", TITLES, by, [system])[0] for by in MEASURES)
    lines.append(["The geometric mean", "", "", *(f"{mean:.2f}" if mean else "" for mean in means)])
    heading = [f"On {disk}", "Store", "FAT", "Instr. share", "Time share"]
    return Table(heading, lines, f"the store's jobs, on {system}: millions of instructions (ms)")


def sections(results: Results) -> Iterator[Section]:
    if rows := results.where(suite=CREATES):
        text = (
            "Empty files, made in random order in a guest of 128 MiB, on a virtio disk. Requests"
            " are those that QEMU's device completed, flushes too. Each figure is from one boot."
        )
        yield Section("The store: many files", text, tables=list(_creates(rows)))
    for system in OURS:
        suffix = "" if system == OURS[0] else f", {SYSTEM_NAMES[system]}"
        if tables := [
            _jobs(rows, system, disk)
            for suite, disk in DISKS.items()
            if (rows := results.where(suite=suite)).where(system=f"{system}-store")
        ]:
            text = (
                "Millions of instructions (ms). A share is the store's cost over that of our FAT."
            )
            yield Section(f"The store: whole jobs{suffix}", text, tables=tables)
        if rows := results.where(suite=BRANCHES, system=system):
            text = "On a ramdisk. A fork or a snapshot adds at most the bytes shown to the volume."
            tables = list(_branches(rows, f"{BRANCHES}, on {system}: instructions (µs)"))
            yield Section(f"The store: versions{suffix}", text, tables=tables)
