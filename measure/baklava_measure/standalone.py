"""The suites as one stack that needs no host, for `baklava iso --bench`.

Each experiment is an app, and apps/bench/table.cc runs them in turn. It is told what to run and
what to show, with a `{APP CASE-NUMBER}` in the place of each figure.
"""

from collections.abc import Iterator, Sequence

from .jobs.suite import FURTHER
from .rows import layers_name, scale_place, size_name
from .sqlite import suite as sqlite
from .stacks import Table
from .suites import Case, Experiment, plan, usual
from .workloads import Trial, Workload

# What VGA text shows at once, less the prompt and the cursor.
SCREEN_COLUMNS, SCREEN_LINES = 79, 23
CELL_WIDTH = 13

Grid = dict[str, dict[str, str]]


def _place(item: Experiment | Workload, case: Case | Trial) -> tuple[str, str, str]:
    """The table, the line and the column of a figure."""
    size = size_name(case.bytes or 0)
    if isinstance(case, Trial):
        if case.cold is not None:
            return item.suite, f"{case.op}, {'cold' if case.cold else 'warm'}", size
        if case.scale:
            return item.suite, *scale_place(item.suite, case.op, case.scale)
        if case.op in FURTHER:
            return "further jobs", case.op, "cycles"
        return "files, by name" if item.suite == "files" else item.suite, case.op, "cycles"
    assert isinstance(item, Experiment)
    if item.suite == "depth":
        return f"depth, {size} read by number of servers", str(item.path), str(item.depth)
    if item.suite == "layers":
        return f"layers, {size} read", layers_name(item.depth), str(case.mode)
    if item.suite == "ipc":
        return "ipc", size, case.op
    return f"{item.suite}, {case.op}, {item.path}", str(case.mode), size


def _tables(title: str, grid: Grid) -> Iterator[list[str]]:
    """Several, if the columns don't fit side by side."""
    margin = max(map(len, grid))
    columns = list(dict.fromkeys(column for cells in grid.values() for column in cells))
    room = (SCREEN_COLUMNS - margin) // CELL_WIDTH
    for start in range(0, len(columns), room):
        shown = columns[start : start + room]
        lines = {"": [f" {column}".rjust(CELL_WIDTH) for column in shown]} | {
            line: [cells.get(column, " " * CELL_WIDTH) for column in shown]
            for line, cells in grid.items()
        }
        body = ((line.ljust(margin) + "".join(cells)).rstrip() for line, cells in lines.items())
        yield ["", f"{title}: cycles for one operation", *body]


def _screens(grids: dict[str, Grid]) -> list[str]:
    screens: list[list[str]] = []
    for table in (table for title, grid in grids.items() for table in _tables(title, grid)):
        if not screens or len(screens[-1]) + len(table) > SCREEN_LINES:
            screens.append([])
        screens[-1] += table
    return ["\n".join(lines) + "\n" for lines in screens]


def _join(whole: Table, item: Experiment | Workload, name: str, quick: bool) -> None:
    """Adds an experiment's stack. Those that can share a volume do, to spare the PC's memory."""
    if isinstance(item, Workload):
        part, volume = item.stack(), "files"
    else:
        part, volume = item.stack(quick), str(item.path) if (item.depth or 1) > 1 else "bare"
    for server_name, server in part["server"].items():
        if "on" in server:
            server["on"] = f"{volume}-{server['on']}"
        elif "mounts" in server:
            server["mounts"] = {at: f"{volume}-{on}" for at, on in server["mounts"].items()}
        elif volume == "files":
            server["size"] = "160MiB"  # Each workload leaves its files behind.
        whole["server"][f"{volume}-{server_name}"] = server
    for app_name, app in part["app"].items():
        app["root"] = f"{volume}-{app['root']}"
        whole["app"][name if app_name == "shell" else app_name] = app


def experiments(suites: Sequence[str], quick: bool) -> list[Experiment | Workload]:
    """All but SQLite, and those on a disk or on a volume that the FAT server cannot make."""
    # The files of lookups would fill the volume that it shares with the others.
    unasked = [name for name in usual(quick, native=True) if name != "lookups"]
    items = plan(list(suites) or unasked, quick)
    return [
        item
        for item in items
        if (
            item.volume.aligned
            and item.volume.format == "fat"
            and not item.virtio
            and item.suite != sqlite.NAME
            if isinstance(item, Workload)
            else not item.volume
        )
    ]


def stack(suites: Sequence[str], quick: bool) -> Table:
    """The contents of a stack file."""
    whole: Table = {"server": {}, "app": {}}
    steps: list[str] = []
    grids: dict[str, Grid] = {}
    for item in experiments(suites, quick):
        name = item.title.replace(", ", "-").replace(" ", "-")
        _join(whole, item, name, quick)
        steps += ["run", name]
        cases: Sequence[Case | Trial] = item.cases
        for number, case in enumerate(cases):
            title, line, column = _place(item, case)
            grids.setdefault(title, {}).setdefault(line, {})[column] = f"{{{name} {number}}}"
    steps += [word for screen in _screens(grids) for word in ("show", screen)]
    unused_root = list(whole["server"])[-1]
    whole["app"]["table"] = {"program": "bench", "root": unused_root, "args": ["table", *steps]}
    return whole
