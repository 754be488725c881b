"""`baklava bench` runs, and its rows are as documented. The figures themselves are not judged."""

import json
from itertools import product

import pytest

from baklava.errors import BaklavaError
from baklava_measure import runner
from baklava_measure.suites import Case, Experiment

KEYS = ["system", "suite", "op", "bytes", "mode", "path", "depth", "instructions", "ns"]
KEYS += ["cold", "aligned", "scale", "stack", "without", "samples", "ns_q1", "ns_q3", "note"]
KEYS += ["version", "host", "requests", "added_bytes"]
SIZES = [1, 200, 4096, 65536, 1048576]
MODES = ["string", "registers", "fpage", "window", "mapped", "ring", "auto"]


def test_a_quick_run_gives_every_row(baklava, tmp_path):
    suites = "ipc", "transfer", "depth", "layers"
    run = baklava("bench", *suites, "--quick", "--json", "my rows.json", timeout=300)
    rows = json.loads((tmp_path / "my rows.json").read_text())
    for row in rows:
        assert list(row) == KEYS
        assert row["system"] == "baklava"
        assert all(isinstance(row[key], int) and row[key] > 0 for key in ("instructions", "ns"))
        assert row["samples"] == 1 or row["ns_q1"] <= row["ns"] <= row["ns_q3"]
        assert "QEMU" in row["host"]
        assert f"{row['instructions']:,}" in run.text

    paths = ["direct", "proxied"]
    expected = [
        ("ipc", "call", None, None, None, None),
        *product(["ipc"], ["string"], SIZES, [None], [None], [None]),
        *product(["ipc"], ["map_unmap"], SIZES[2:], [None], [None], [None]),
        *product(["transfer"], ["read", "write"], SIZES, MODES, paths, [3]),
        *product(["transfer"], ["read_batch"], [4096], ["string", "ring"], paths, [3]),
        ("depth", "read", 4096, "string", "direct", 1),
        *product(["depth"], ["read"], [4096], ["string"], paths, [2, 4, 8]),
        *product(["layers"], ["read"], [4096], ["string", "auto"], ["direct"], [2, 5]),
    ]
    found = [tuple(row[key] for key in KEYS[1:7]) for row in rows]
    assert sorted(found, key=str) == sorted(expected, key=str)


def test_a_row_is_refused_if_the_bytes_took_another_path():
    # With one server there is nothing that could proxy.
    experiment = Experiment("depth", [Case("read", 4096, "string")], "proxied", depth=1)
    with pytest.raises(BaklavaError, match="bypassed the upper servers"):
        list(runner.measure(experiment, quick=True, kernel=None, starting=print))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["speed"], "no suite 'speed'"),
        (["--json", "absent/rows.json"], "--json: absent/rows.json"),
        (["--kernel", "absent"], "--kernel needs a folder"),
    ],
)
def test_bad_usage_is_refused(baklava, arguments, cause):
    assert cause in baklava("bench", *arguments, status=2).stderr
