"""The store's suites, and their verdicts. Of the measured figures, only counts are judged."""

from dataclasses import replace

from baklava_measure import runner, suites
from baklava_measure.jobs.suite import TITLES
from baklava_measure.report.publish import Destinations
from baklava_measure.report.targets import targets
from baklava_measure.results import Results, load
from baklava_measure.rows import Row
from baklava_measure.store import creates

LOG = """\
virtio_blk_handle_read vdev 0x1 req 0x2 sector 0 nsectors 8
virtio_blk_req_complete vdev 0x1 req 0x2 status 0
start 100
7@1.5:virtio_blk_handle_write vdev 0x1 req 0x2 sector 8 nsectors 4096
7@1.6:virtio_blk_req_complete vdev 0x1 req 0x2 status 0
virtio_blk_req_complete vdev 0x1 req 0x2 status 0
stop 350
virtio_blk_req_complete vdev 0x1 req 0x2 status 0
start 400
stop 401
"""


def test_requests_belong_to_the_marks_around_them():
    before, first, second = creates.parse_log(LOG.splitlines())
    assert [each.requests for each in (before, first, second)] == [1, 2, 0]
    assert (first.processor_ns, str(first)) == (250, "0 read 0 MiB; 1 wrote 2 MiB")


def test_a_cold_lookup_takes_at_most_two_reads():
    workload = suites.plan(["store-creates"], quick=True, only=["create"])[-1]
    rows = creates.measure(workload, creates.systems(workload, None, None), False, print)
    requests = {row.op: row.requests for row in rows}
    assert list(requests) == ["create", "start", "look_up", "worst_lookup"]
    assert min(requests.values()) > 0
    assert requests["worst_lookup"] <= 2


def test_every_operation_on_versions_runs():
    small, _, _, chain = suites.plan(["store-branches"], quick=True)
    for workload in small, chain:
        rows = list(runner.measure(workload, True, None, print, timing=False))
        assert [row.op for row in rows] == [trial.op for trial in workload.cases]
        assert all(row.instructions > 0 and (row.added_bytes or 0) <= 65536 for row in rows)


def row(suite, op, instructions=None, ns=None, system="baklava", **keys):
    return Row(system, suite, op, None, None, None, None, instructions, ns, **keys)


CROWD = {"scale": "500000 files in 1 directory"}
ROWS = [
    row("store-creates", "create", None, 2000, requests=10, **CROWD),
    row("store-creates", "create_blindly", None, 1000, requests=10, **CROWD),
    row("store-creates", "worst_lookup", requests=3, **CROWD),
    row("store-creates", "create", None, 10_000, "linux-ext4", requests=400, **CROWD),
    row("store-creates", "create", None, 1, requests=1, scale="10000 files in 1 directory"),
    *(row("store-jobs", job, 100, 100) for job in TITLES),
    *(row("store-jobs", job, 105, 107, "baklava-store") for job in TITLES),
    row("store-branches", "fork", 100, scale="1000 files", added_bytes=0),
    row("store-branches", "fork", 120, scale="100000 files", added_bytes=69632),
    row("store-branches", "diff_10", 100, scale="100000 files"),
    row("store-branches", "diff_100", 1400, scale="100000 files"),
    row("store-branches", "read_inherited", 100, scale="fork 1"),
    row("store-branches", "read_inherited", 130, scale="fork 100"),
]


def test_the_verdicts():
    found = {each.name.removeprefix("store: "): each.cells[2:] for each in targets(Results(ROWS))}
    in_requests = "0.025 ≤ 0.0256 in requests"
    assert found == {
        "create, 500000 files in 1 directory": [in_requests, "0.2 > 0.1", "missed"],
        "create_blindly, 500000 files in 1 directory": [in_requests, "0.1 ≤ 0.1", "met"],
        "worst_lookup, 500000 files in 1 directory": ["3 > 2 requests", "", "missed"],
        "jobs on a ramdisk, geometric mean": ["1.05 ≤ 1.06", "1.07 > 1.06", "missed"],
        "fork, 100000 files": ["1.2 ≤ 1.3", "", "met"],
        "what a fork adds, 100000 files": ["68 > 64 KiB", "", "missed"],
        "read_inherited, fork 100": ["1.3 ≤ 1.3", "", "met"],
        "diff_100, 100000 files": ["14 > 13", "", "missed"],
    }


def test_rows_without_instructions_are_kept_and_shown(tmp_path):
    rows = [replace(ROWS[0], note="some reads"), *ROWS[1:]]
    Destinations(tmp_path / "rows.json", markdown=tmp_path / "figures.md").write(rows)
    assert load([tmp_path / "rows.json"]) == rows
    page = (tmp_path / "figures.md").read_text()
    assert "| Create them all, and sync | 10 (some reads) | 400 |" in page
    assert "| The geometric mean |  |  | 1.05 | 1.07 |" in page
    assert "| Fork | 100, adds 0 B | 120, adds 68 KiB |" in page
