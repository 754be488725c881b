"""`bench --out` and `--markdown`, on rows made up so that every verdict is known."""

import csv
import json
import re
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest

from baklava.errors import BaklavaError
from baklava_measure.report.crossover import Race
from baklava_measure.report.findings import findings
from baklava_measure.report.publish import Destinations
from baklava_measure.report.targets import Check, targets
from baklava_measure.results import INSTRUCTIONS, Results, load
from baklava_measure.rows import Row, to_json


def row(suite, op, instructions, ns, system="baklava", **keys):
    empty = dict.fromkeys(["bytes", "mode", "path", "depth"])
    return Row(system, suite, op, instructions=instructions, ns=ns, **empty | keys)


def read(mode, path, size, instructions, ns):
    return row("transfer", "read", instructions, ns, bytes=size, mode=mode, path=path, depth=3)


WARM = {"bytes": 200, "cold": False, "aligned": True}
SAMPLED = {"samples": 51, "ns_q1": 900, "ns_q3": 1200, "version": "9.9", "host": "an abacus"}
ROWS = [
    row("ipc", "call", 181, 9000),
    *(read("string", "direct", size, 1000, 1200) for size in (200, 4096)),
    *(read("string", "proxied", size, 3000, 6000) for size in (200, 4096)),
    read("fpage", "direct", 200, 1000, 1000),
    read("fpage", "proxied", 200, 9000, 9000),
    replace(read("fpage", "direct", 4096, 900, 1000), **SAMPLED),
    read("fpage", "proxied", 4096, 1100, 1020),
    read("registers", "direct", 200, 1250, 1000),
    row("transfer", "read_batch", 500, 800, bytes=4096, mode="ring", path="direct"),
    row("transfer", "read_batch", 1000, 1000, bytes=4096, mode="string", path="direct"),
    *(row("depth", "read", 900 * n, 700 * n, bytes=4096, path="proxied", depth=n) for n in (2, 4)),
    *(
        row("layers", "read", count, 1000 * depth, bytes=4096, mode=mode, depth=depth)
        for mode, counts in {"string": (1000, 1020), "auto": (500, 511)}.items()
        for depth, count in zip((2, 5), counts, strict=True)
    ),
    row("files", "read", 9000, 9000, **WARM | {"cold": True}),
    row("files", "read", 9000, 9000, **WARM | {"aligned": False}),
    row("files", "read", 150, 400, **WARM),
    row("files", "read", 50, 50, "linux-vfat", **WARM | {"cold": True}),
    row("files", "read", 1000, 1000, "linux-vfat", **WARM),
    row("files", "stat", 500, 2000),
    row("files", "stat", 1000, 100, "linux-vfat"),
    row("files", "stat", 9000, 20000, "linux-fuse"),
    row("files", "create", 10, 600),
    row("files", "create", 1000, 1000, "linux-vfat"),
    row("postmark", "transaction", 10, 10),
    row("scaling", "stat", 100, 100, scale="base"),
    row("scaling", "stat", 131, 100, scale="files"),
    row("scaling", "stat", 130, 900, scale="size"),
]


def test_targets_are_judged_by_the_right_rows():
    found = {
        each.name: (each.instructions.found, each.time and each.time.found, each.verdict)
        for each in targets(Results(ROWS))
    }
    assert found == {
        "read 200 B": (0.15, 0.4, "met"),
        "stat": (0.5, 0.1, "met"),
        "create": (0.01, 0.6, "missed"),
        "PostMark transaction": (None, None, "not measured"),
        "empty IPC round trip": (181, None, "missed"),
        "32 reads of 4 KiB on a ring": (0.5, 0.8, "missed"),
        "read 4 KiB, string, by view, audit, access": (1.02, None, "met"),
        "read 4 KiB, auto, by view, audit, access": (1.022, None, "missed"),
        "stat, 10x files": (1.31, None, "missed"),
        "stat, 10x size": (1.3, None, "met"),
    }


@pytest.mark.parametrize(("found", "text"), [(0.5631, "0.563 ≤ 0.6"), (0.60004, "0.60004 > 0.6")])
def test_a_figure_has_the_digits_that_its_verdict_needs(found, text):
    assert str(Check(found, 0.6)) == text


def test_findings_are_those_of_one_proxy():
    found = [(each.typical, each.verdict) for each in findings(Results(ROWS), "baklava")]
    strings, mappings = [(50, "holds"), (67, "no, more")], [(10, "holds"), (1, "no, less")]
    assert found == [*strings, *mappings, (-20, "no, less"), (20, "holds")]


def test_a_report_from_earlier_rows(baklava, tmp_path):
    stale = row("ipc", "call", 999, 999)
    (tmp_path / "old.json").write_text(to_json([stale, *ROWS[1:9]]))
    (tmp_path / "né w.json").write_text(to_json([ROWS[0], *ROWS[9:]]), "utf-8-sig", newline="\r\n")
    sources = ["--from", "old.json", "--from", "né w.json"]
    run = baklava("bench", *sources, "--out", "my/report é", "--markdown", "docs/my figures.md")
    assert re.search(r"empty IPC round trip +181 > 180 +missed", run.text)

    with (tmp_path / "my/report é/rows.csv").open() as file:
        assert list(csv.DictReader(file)) == [
            {key: "" if value is None else str(value) for key, value in asdict(each).items()}
            for each in ROWS
        ]
    page = (tmp_path / "my/report é/report.html").read_text()
    assert "4 met, 5 missed" in page
    assert "0.1 ≤ 0.15 of FUSE" in page
    assert "<p>Version and host not recorded. Baklava 9.9, on an abacus.</p>" in page
    assert "900 (1.0 ±15%)" in page
    assert re.search(r"transfer</td>.*?>11</td>.*?>51</td>.*?>±15%<", page.replace("\n", ""))
    markdown = (tmp_path / "docs/my figures.md").read_text()
    for titles in re.findall("<h2.*>(.*)</h2>", page), re.findall("## (.*)", markdown):
        assert titles[0] == "Where copying and mapping cross over"
        assert titles[-2:] == ["How this was measured", "Targets"]
    assert not re.search(r"""(href|src)="[^#]|url\([^#]""", page)
    plots = [ElementTree.fromstring(svg) for svg in re.findall(r"(?s)<svg.*?</svg>", page)]
    labels = ["Direct read: instructions", "Proxied: instructions", "registers", "servers"]
    labels += ["Linux FUSE", "Baklava, cold"]
    for plot, label in zip(plots, labels, strict=True):
        assert label in plot.itertext()

    links = re.findall(r"\]\(my%20figures/(.*)\)", (tmp_path / "docs/my figures.md").read_text())
    assert sorted(links) == sorted(file.name for file in (tmp_path / "docs/my figures").iterdir())


def test_only_the_suites_that_ran_are_drawn(tmp_path):
    Destinations(out=tmp_path).write([each for each in ROWS if each.suite == "depth"])
    assert re.findall(r"<h2.*>(.*)</h2>", (tmp_path / "report.html").read_text()) == [
        "Depth",
        "How this was measured",
    ]


@pytest.mark.parametrize(
    ("mapping", "verdict"),
    [
        ((3000, 3000, 3000), "mapping wins from about 3 KiB"),
        ((500, 5000, 5000), "mapping wins from about 5 KiB"),
        ((999, 3999, 15999), "mapping wins at every size"),
        ((1001, 4001, 16001), "copying wins at every size"),
        ((1001, 3999, 16001), "no lasting crossover up to 16 KiB"),
    ],
)
def test_the_crossover_is_where_mapping_stays_ahead(mapping, verdict):
    costs = (1000, 4000, 16000), mapping
    sides = (
        Results(read("", "", n << 10, cost, None) for n, cost in zip((1, 4, 16), side, strict=True))
        for side in costs
    )
    assert Race("", *sides).verdict(INSTRUCTIONS) == verdict


@pytest.mark.parametrize("change", [{"system": "pistachio"}, {"stack": "mine.toml"}])
def test_our_targets_are_applied_to_nobody_else(change):
    rows = [replace(each, **change) if each.system == "baklava" else each for each in ROWS]
    assert targets(Results(rows)) == []


def test_rows_of_the_first_release_load(tmp_path):
    keys = "system suite op bytes mode path depth instructions ns cold aligned scale"
    rows = [{key: asdict(each)[key] for key in keys.split()} for each in ROWS]
    (tmp_path / "rows").write_text(json.dumps(rows))
    assert load([tmp_path / "rows"]) == [replace(x, **dict.fromkeys(SAMPLED)) for x in ROWS]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "file"], "--out: file: Not a directory"),
        (["--out", "file/below"], "--out: file/below: Not a directory"),
        (["--out", "taken"], "report.html: Is a directory"),
        (["--out", "new", "--markdown", "file"], "does not end in .md"),
        (["--from", "file", "ipc", "--quick"], "--from measures nothing"),
    ],
)
def test_a_bad_destination_is_refused_before_any_boot(baklava, tmp_path, arguments, cause):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "taken/report.html").mkdir(parents=True)
    errors = baklava("bench", *arguments, status=2).stderr
    assert cause in errors
    assert "[1/" not in errors
    assert (tmp_path / "file").read_text() == "mine"
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ns": "fast"}, "row 2: ns: Input should be a valid integer"),
        ({"ns": -1}, "row 2: ns: -1 is out of range"),
        ({"op": "=SUM(A1)"}, "row 2: op: .* is not a name"),
        ({"stack": "a\x1b[2J"}, "row 2: stack: .* is not a name"),
        ({"instructions": None}, "row 2: has no instructions, and no note"),
        ({"mode": "<b>"}, "row 2: mode: .* is not a name"),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, cause):
    (tmp_path / "rows").write_text(json.dumps([asdict(ROWS[0]), asdict(ROWS[0]) | change]))
    with pytest.raises(BaklavaError, match=cause):
        load([tmp_path / "rows"])
