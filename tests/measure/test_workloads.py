"""The portable workloads, at tiny sizes. The figures themselves are not judged."""

import json
import re
import struct
import subprocess

import pytest

from baklava import project
from baklava.errors import BaklavaError
from baklava_measure import runner, suites
from baklava_measure.workloads import Trial, Volume, Workload, parse_output
from support import Image

SIZES = [1, 200, 4096, 65536, 1048576]
NAME_OPS = ["fstat", "stat", "open_close", "open_read_close", "readdir", "create", "unlink"]

STACK = """
[server.disk]
type = "ramdisk"
image = "volume.img"

[server.fat]
type = "fat"
on = "disk"

[app.shell]
program = "workload"
root = "fat"
args = {arguments}
"""


def run_workload(baklava, folder, arguments, *options, status=0):
    Volume(aligned=False).make(folder / "volume.img")
    (folder / "stack.toml").write_text(STACK.format(arguments=json.dumps(arguments)))
    return baklava("run", "stack.toml", "--accel", "tcg", *options, status=status)


def test_every_operation_runs_and_leaves_what_it_claims(baklava, tmp_path):
    scene = "samples=5,files=7,size=262144,fragments=9"
    arguments = [
        *(f"{op},bytes=5000,{scene}" for op in ("read", "write")),
        *(f"{op},{scene}" for op in [*NAME_OPS, "create"]),
        "long_names,files=12",
        "postmark,files=20,samples=200",
        *(f"cold_{op},bytes=200,samples=3,size=8192" for op in ("read", "write")),
        "random_stat,samples=9,files=4",
        "random_open,samples=9,files=4,directories=2",
        "stat_in_turn,samples=9,files=4,directories=3",
    ]
    run = run_workload(baklava, tmp_path, arguments, "--save", "out.img")
    assert all(ticks > 0 for ticks in parse_output(arguments, run.text))

    out = Image(tmp_path / "out.img")
    out.fsck()

    def sizes(scene):
        return [len(data) for data in out.tree(f"/scene{scene}/files").values()]

    assert sorted(sizes(1)) == [128] * 7 + [4096] * 5 + [262144]
    assert sizes(2) == [0] * 12
    assert sizes(3)
    assert all(500 <= size <= 10000 for size in sizes(3))
    assert [len(out.tree(f"/scene6/files/{number}")) for number in range(3)] == [4] * 3
    listing = ["mshowfat", "-i", tmp_path / "out.img", "::/scene1/files/data.bin"]
    assert len(re.findall("<", subprocess.check_output(listing, text=True))) == 9


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("read,colour=1", "the keys are"), ("read,bytes=9,size=8", "from 1 to size")],
)
def test_a_bad_case_is_refused(baklava, tmp_path, argument, cause):
    assert cause in run_workload(baklava, tmp_path, [argument], status=1).stderr


def test_only_picks_operations(baklava, tmp_path):
    run = baklava("bench", "files", "--quick", "--only", "fstat", "--json", "rows.json")
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert f"{row.pop('instructions'):,}" in run.text
    assert 0 < row.pop("ns_q1") <= row.pop("ns") <= row.pop("ns_q3")
    assert row.pop("version").startswith(project.version())
    assert "QEMU" in row.pop("host")
    assert {key: value for key, value in row.items() if value is not None} == {
        "system": "baklava",
        "suite": "files",
        "op": "fstat",
        "mode": "auto",
        "path": "direct",
        "depth": 3,
        "samples": 51,
    }


@pytest.mark.parametrize("quick", [False, True])
def test_the_suites_give_every_row_once(quick):
    found = []
    for workload in suites.plan(["files", "postmark", "scaling"], quick):
        output = "".join(f"{word} 1000\n" for word in ["ticks_per_ms", *workload.arguments])
        for row in runner.workload_rows("baklava", workload, output, output):
            size = row.bytes if row.cold is not None else None
            found.append((row.suite, row.op, size, row.cold, row.aligned, row.scale))
    expected = [
        *(
            ("files", op, size, cold, aligned, None)
            for op in ("read", "write")
            for size in SIZES
            for cold in (False, True)
            for aligned in (False, True)
        ),
        *(("files", op, None, None, None, None) for op in [*NAME_OPS, "create_5000"]),
        ("postmark", "transaction", None, None, None, None),
        *(
            ("scaling", op, None, None, None, scale)
            for op in ("read", "stat", "create")
            for scale in ("base", "files", "size", "fragments")
        ),
    ]
    assert sorted(found, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize(
    ("volume", "page_offset"),
    [(Volume(), 0), (Volume(128 << 20), 0), (Volume(aligned=False), 2048)],
)
def test_a_volume_has_the_layout_that_its_rows_claim(tmp_path, volume, page_offset):
    volume.make(tmp_path / "volume.img")
    with (tmp_path / "volume.img").open("rb") as file:
        boot = file.read(512)
    sector, cluster, reserved, tables, root_entries, table = struct.unpack_from(
        "<HBHBH3xH", boot, 11
    )
    assert boot[54:59] == b"FAT16"
    assert sector * cluster == 4096
    assert ((reserved + tables * table) * sector + root_entries * 32) % 4096 == page_offset


def test_a_workload_that_fails_gives_no_rows():
    workload = Workload("files", "no file", [Trial("stat", "stat")], Volume())
    with pytest.raises(BaklavaError, match="no file failed\nworkload: stat: can't get"):
        list(runner.measure(workload, quick=True, kernel=None, starting=print))
