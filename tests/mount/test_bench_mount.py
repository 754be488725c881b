"""`baklava bench mount` runs, and judges its samples rightly. No test needs guestmount."""

import json
import sys

import pytest

from baklava_measure.jobs.suite import CORE
from baklava_measure.mount import figures
from support import MIB, tool

SLOW = {
    figures.MOUNT: 30,
    figures.MEMORY: 500 * MIB,
    figures.READ: 20e6,
    figures.LISTING: 1.5,
    figures.POSTMARK: 100,
    figures.IDLE: 0,
}
AT_THE_LIMITS = dict(zip(SLOW, (2, 100 * MIB, 700e6, 0.5, 1000, 0.019), strict=True))


@pytest.mark.parametrize(
    ("quantity", "value", "missed"),
    [
        (figures.MOUNT, 2, []),
        (figures.MOUNT, 2.01, [0]),
        (figures.MEMORY, 101 * MIB, [2]),
        (figures.READ, 199e6, [1, 3]),
        (figures.READ, 699e6, [3]),
        (figures.LISTING, 0.51, [4]),
        (figures.POSTMARK, 999, [5]),
        (figures.IDLE, 0.02, [6]),
    ],
)
def test_each_target_is_judged_by_the_median(quantity, value, missed):
    found = figures.Figures()
    for sample in value * 9, value, value / 9:
        found.add("baklava", AT_THE_LIMITS | {quantity: sample})
    found.add("guestmount", SLOW)
    found.add("pass-through", {figures.READ: 1000e6})
    targets = json.loads(found.json())["targets"]
    assert [target["met"] for target in targets] == [index not in missed for index in range(7)]
    assert found.markdown().count("**missed**") == len(missed)


def test_the_jobs_are_judged_by_their_best_times():
    found = figures.Figures()
    for ours, theirs in (9, 4), (2, 5), (3, 6):
        found.add_jobs("baklava", dict.fromkeys(CORE, ours) | {"save": ours * 2**14})
        found.add_jobs("fuse2fs", dict.fromkeys(CORE, theirs))
        found.add_jobs("baklava-ext4", dict.fromkeys(CORE, ours))
    targets = [(each["found"], each["met"]) for each in json.loads(found.json())["targets"]]
    assert targets == [(pytest.approx(2 ** (1 / 13)), False), (pytest.approx(0.5), True)]
    assert "Share, ext4" in found.tables()


def test_each_kind_of_image_has_its_own_targets():
    found = figures.Figures()
    found.add("baklava-qcow2", {figures.MOUNT: 2.1, figures.READ: 200e6})
    found.add("guestmount-qcow2", SLOW)
    found.add("baklava-1tib", {figures.MOUNT: 2, figures.MEMORY: 129 * MIB})
    assert [verdict.met for verdict in found.verdicts()] == [False, True, True, False]
    assert "ext4 in qcow2, guestmount" in found.tables()


# As SHORTENED below.
SMALL_TREE = """
from baklava import cli
from baklava_measure.mount import copying
copying.CONTENTS = [(pattern, 2, size >> 8) for pattern, _, size in copying.CONTENTS]
cli.main()
"""


def test_get_and_put_run_beside_mcopy(tmp_path):
    options = "--quick", "--only", "copy", "--vs", "mcopy", "--json", "samples.json"
    tool(sys.executable, "-Pc", SMALL_TREE, "bench", "mount", *options, cwd=tmp_path)
    document = json.loads((tmp_path / "samples.json").read_text())
    ours, theirs = document["samples"]["baklava-copy"], document["samples"]["mcopy"]
    assert [target["found"] for target in document["targets"]] == [
        ours[key][0] / theirs[key][0] for key in ("put_seconds", "get_seconds")
    ]


def test_a_job_runs_on_the_mount(fuse, baklava, tmp_path):
    options = "--quick", "--only", "create_tree", "--volume", "fat", "--json", "samples.json"
    assert CORE["create_tree"] in baklava("bench", "mount", *options, timeout=300).text
    document = json.loads((tmp_path / "samples.json").read_text())
    assert document["jobs"]["baklava"]["create_tree"][0] > 0
    assert not document["samples"]


# The command with less to do. It has a process of its own, since it waits for all its children.
SHORTENED = """
from baklava import cli
from baklava_measure.mount import session, trials
trials.LARGE_SIZE, trials.DIRECTORIES = 1 << 20, 1
trials.POSTMARK_FILES, trials.TRANSACTIONS = 10, 50
session.SETTLING_SECONDS = 0
cli.main()
"""


def test_a_quick_run(fuse, tmp_path):
    options = "--quick", "--volume", "fat", "--json", "my samples.json", "--markdown", "a.md"
    tables = tool(sys.executable, "-Pc", SHORTENED, "bench", "mount", *options, cwd=tmp_path)
    document = json.loads((tmp_path / "my samples.json").read_text())
    ours = document["samples"]["baklava"]
    assert set(ours) == {quantity.key for quantity in figures.QUANTITIES}
    assert ours["peak_bytes"][0] > 20 * MIB  # So QEMU was counted.
    assert list(document["samples"]["pass-through"]) == [figures.READ.key]
    assert len(document["targets"]) == 2
    assert (tmp_path / "a.md").read_bytes().endswith(tables)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mount", "ipc"], "mount runs alone"),
        (["ipc", "--vs", "guestmount"], "goes with the suite mount"),
        (["mount", "--json", "absent/samples.json"], "--json: absent/samples.json"),
    ],
)
def test_bad_usage_is_refused(baklava, arguments, cause):
    assert cause in baklava("bench", *arguments, status=2).stderr
