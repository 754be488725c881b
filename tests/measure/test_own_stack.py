"""`bench --stack`. Of the measured figures, only the order of instruction counts is judged."""

import csv
import json
import os
import re
import shutil
import tomllib
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from baklava.errors import BaklavaError
from baklava.stack import parse_stack
from baklava_measure.own_stack import variants
from baklava_measure.report import cost
from baklava_measure.results import Results
from baklava_measure.rows import Row, stack_name, to_json
from support import BIN, MIB, tool

VOLUME = """
server.disk = { type = "ramdisk", size = "8MiB" }
server.fat = { type = "fat", on = "disk", format = true }
"""


@pytest.fixture
def mine(tmp_path):
    """A user's own programs: a layer, a format, and one that says nothing of itself."""
    for name, source in {"mine": "audit", "format": "fat", "silent": "bench"}.items():
        shutil.copy(BIN / source, tmp_path / name)
    return tmp_path


def bare(folder, text, *named):
    """What is left out, the top, and what each remaining server is on."""
    whole = variants.whole(parse_stack(tomllib.loads(text), folder), None)
    variant = variants.without(whole, variants.layers(whole, named))
    below = {name: [*map(str, each.below)] for name, each in variant.stack.servers.items()}
    return variant.left_out, str(variant.top), below


def test_layers_are_found_at_any_height_and_a_format_stays(mine):
    text = """
        server.disk = { type = "ramdisk", size = "8MiB" }
        server.low = { type = "./mine", on = "disk" }
        server.fat = { type = "./format", on = "low" }
        server.tree = { type = "scratch" }
        server.both = { type = "./silent", on = ["fat:/up", "tree"] }
        server.view = { type = "view", mounts = { "/" = "both:/a", "/t" = "tree" } }
        server.high = { type = "./mine", on = "view:/b" }
        app.shell = { program = "shell", root = "high:/c" }
    """
    below = {"disk": [], "fat": ["disk"], "tree": [], "view": ["fat:/up/a", "tree"]}
    assert bare(mine, text) == (["high", "both", "low"], "view:/b/c", below)
    left_out, top, below = bare(mine, text, "view")
    assert (left_out, top, below["high"]) == (["view"], "high:/c", ["both:/a/b"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fatt", "no server 'fatt'; did you mean 'fat'"),
        ("fat", "not of the kind that it exports"),
        ("disk", "on no other server"),
        ("aside", "not beneath 'fat'"),
    ],
)
def test_what_cannot_be_left_out_is_refused(mine, name, cause):
    text = (
        'server.aside = { type = "audit", on = "fat" }\napp.a = { program = "shell", root = "fat" }'
    )
    with pytest.raises(BaklavaError, match=cause):
        bare(mine, VOLUME + text, name)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--stack", "stack.toml", "ipc"], "--stack has no suite 'ipc'"),
        (["--stack", "stack.toml", "--vs", "linux"], "--stack goes with none of"),
        (["--stack", "stack.toml", "--folder", "a"], "--folder: 'a' must start with '/'"),
        (["--without", "fat"], "need --stack"),
    ],
)
def test_bad_usage_is_refused(baklava, arguments, cause):
    baklava.stack(VOLUME)
    assert cause in baklava("bench", *arguments, status=2).stderr


@pytest.mark.parametrize("name", ["card.img", "link", "stack.toml"])
def test_the_rows_do_not_replace_a_file_of_the_stack(baklava, tmp_path, name):
    (tmp_path / "card.img").write_bytes(bytes(MIB))
    (tmp_path / "link").symlink_to("card.img")
    stack = baklava.stack('server.disk = { type = "disk", image = "card.img" }')
    before = (tmp_path / name).read_bytes()
    run = baklava("bench", "--stack", stack, "--only", "save", "--json", name, status=None)
    assert (tmp_path / name).read_bytes() == before
    assert f"--json: {name} is one of the stack's own files" in run.stderr


def measure(baklava, text, *options, status=0):
    """The output, and the rows by operation, size, path and what was left out."""
    options = "--stack", baklava.stack(text).name, "--quick", "--counts", *options
    run = baklava("bench", *options, "--json", "rows.json", status=status, timeout=600)
    rows = json.loads((baklava.folder / "rows.json").read_text())
    return run.text, {
        (row["op"], row["bytes"], row["path"], row["without"]): row
        for row in rows
        if row["mode"] == "auto"
    }


def test_a_refused_job_says_why_and_the_others_have_figures(baklava):
    rules = """[
        { app = "me", path = "/home/**/*.tmp", allow = [] },
        { app = "me", path = "/home/**", allow = ["read", "write"] },
        { app = "me", path = "/**", allow = ["read"] },
    ]"""
    text = f"""
        server.tree = {{ type = "scratch" }}
        server.view = {{ type = "view", mounts = {{ "/home" = "tree" }} }}
        server.table = {{ type = "access", on = "view", rules = {rules} }}
        app.me = {{ program = "shell", root = "table" }}
    """
    output, rows = measure(baklava, text, "--only", "list_tree", "--only", "save")
    assert "save (direct and proxied): can't open a file: Permission denied" in output
    assert {key[0]: bool(row["instructions"]) for key, row in rows.items()} == {
        "list_tree": True,
        "save": False,
    }
    assert {row["stack"] for row in rows.values()} == {"stack.toml"}


def test_a_read_only_top_is_read_from_the_largest_file(baklava, mine):
    (mine / "é f").mkdir()
    for name, size in {"small": 9, "é f/large": 60000}.items():
        (mine / name).write_bytes(os.urandom(size))
    tool("tar", "cf", "a.tar", "small", "é f", cwd=mine)
    text = """
        server.disk = { type = "ramdisk", image = "a.tar" }
        server.tar = { type = "tar", on = "disk" }
        server.layer = { type = "./mine", on = "tar" }
    """
    output, rows = measure(baklava, text)
    assert "write of 1 B to 1 MiB (direct and proxied): can't create a file: Read-only" in output
    assert "of /é f/large." in output
    counts = {key: row["instructions"] for key, row in rows.items() if row["instructions"]}
    assert {key[:2] for key in counts} == {("read", 1), ("read", 200), ("read", 4096)}
    direct, bare_direct, proxied, bare_proxied = (
        counts["read", 200, path, without]
        for path in ("direct", "proxied")
        for without in (None, "layer")
    )
    assert max(direct, bare_direct) < bare_proxied
    assert proxied - bare_proxied > direct - bare_direct + 200  # The layer carries it too.


@pytest.mark.long
def test_an_image_under_luks_is_only_read(baklava, mine):
    (mine / "key").write_text("secret")
    secret = "--object", "secret,id=s,file=key"
    tool(
        "qemu-img",
        "create",
        *secret,
        "-fluks",
        "-okey-secret=s,iter-time=1",
        "é.img",
        "16M",
        cwd=mine,
    )
    tool("mkfs.fat", "-C", mine / "plain.img", "16384")
    target = "--target-image-opts", "driver=luks,key-secret=s,file.filename=é.img"
    tool("qemu-img", "convert", "-n", *secret, "plain.img", *target, cwd=mine)
    before = (mine / "é.img").read_bytes()
    text = """
        server.disk = { type = "disk" }
        server.crypt = { type = "crypt", on = "disk" }
        server.cache = { type = "cache", on = "crypt" }
        server.fat = { type = "fat", on = "cache" }
    """
    options = "--disk", "é.img", "--key-file", "key", "--only", "create_tree", "--without", "crypt"
    output, rows = measure(baklava, text, *options, status=1)
    assert (mine / "é.img").read_bytes() == before
    assert {key[3]: bool(row["instructions"]) for key, row in rows.items()} == {
        None: True,
        "crypt": False,
    }
    assert re.search(r"without 'crypt'\): .*fat", output)


def test_counts_on_a_disk_are_those_on_a_ramdisk(baklava, make_image):
    """A driver's waits would add more than a light layer does, and by chance."""
    card, counts = make_image({}), {}
    for kind in "disk", "ramdisk":
        text = f"""
            server.disk = {{ type = "{kind}", image = "{card}" }}
            server.fat = {{ type = "fat", on = "disk" }}
        """
        _, rows = measure(baklava, text, "--only", "create_tree")
        counts[kind] = rows["create_tree", None, "direct", None]["instructions"]
    assert counts["disk"] == pytest.approx(counts["ramdisk"], rel=0.001)


def test_an_image_that_memory_cannot_hold_is_refused(tmp_path):
    with (tmp_path / "big.img").open("wb") as image:
        image.truncate(1 << 42)
    with pytest.raises(BaklavaError, match="counted on a copy in memory"):
        bare(tmp_path, 'server.disk = { type = "disk", image = "big.img" }')


SPOILER = """
#include "libfs/layer/layer.h"

int main(int argc, char** argv) {
    const auto fault = fs::Options(argc, argv).text("fault");
    layer::serve([&](layer::Write& write) -> layer::Write::Result {
        const bool is_chosen = write.data.size() == 200;
        if (fault == "crash" && is_chosen) {
            __builtin_trap();
        }
        for (std::byte& byte : write.data) {
            byte = fault == "filter" && byte == std::byte{'a'} ? std::byte{'A'} : byte;
        }
        return fault == "drop" && is_chosen ? write.data.size() : write.pass();
    });
}
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "status", "sizes", "words"),
    [
        ("drop", 1, {1, 4096, 65536, MIB}, "write of 200 B .*: a write stored wrong bytes"),
        ("crash", 1, {1}, "write of 200 B.*: a write failed"),
        ("filter", 0, {1, 200, 4096, 65536, MIB}, "The data is all digits"),
    ],
)
def test_a_layer_that_alters_writes_gets_no_false_figure(baklava, fault, status, sizes, words):
    baklava("new-layer", "spoil")
    (baklava.folder / "spoil/layer.cc").write_text(SPOILER)
    baklava("build", "spoil")
    text = f'server.layer = {{ type = "spoil/build/spoil", on = "fat", fault = "{fault}" }}'
    output, rows = measure(baklava, VOLUME + text, "--only", "write", status=status)
    assert re.search(words, output)
    assert {key[1] for key, row in rows.items() if row["instructions"] and not key[3]} == sizes


NAME, LAYER = "=né <b>|[red]*$x$_ \\ :smile: 層.toml", "_層_"


def made_up(op, instructions, ns, without=None, **keys):
    row = Row("baklava", "jobs", op, None, "auto", "direct", 3, instructions, ns, **keys)
    return replace(row, stack=stack_name(NAME, without), without=without)


ROWS = [
    *(made_up("save", 800, 300), made_up("save", 100, 100, LAYER)),
    *(made_up("build", 200, 300), made_up("build", 100, 100, LAYER)),
    made_up("database", 900, 900),
    made_up("database", None, None, LAYER, note="<i>: Permission denied"),
]


def test_the_cost_is_told_and_drawn_and_names_stay_text(baklava, tmp_path):
    (tmp_path / "rows").write_text(to_json(ROWS))
    run = baklava("bench", "--from", "rows", "--out", "out", "--markdown", "out/page.md")
    assert run.lines[-4:] == [
        f"Not measured on {NAME}:",
        f"  database (direct, without '{LAYER}'): <i>: Permission denied",
        f"The cost of '{LAYER}' in {NAME}:",
        "  Whole jobs, direct: 4.00x the instructions and 3.00x the time (geometric mean of 2);"
        " worst save, 8.00x.",
    ]
    assert "Warning" not in run.stderr
    page = (tmp_path / "out/report.html").read_text()
    assert not re.search("<[bi]>|Targets", page)
    assert "(=né &lt;b&gt;|[red]*$x$_ \\ :smile: 層.toml)</h2>" in page
    markdown = (tmp_path / "out/page.md").read_text()
    assert r"'\_層\_' (=né \<b>\|\[red\]\*\$x\$\_ \\ :smile: 層.toml)" in markdown
    assert {" 8.00", " 2.00"} <= {
        *ElementTree.parse(tmp_path / "out/stack-cost-jobs.svg").getroot().itertext()
    }
    with (tmp_path / "out/rows.csv").open(encoding="utf-8") as file:
        assert [row["stack"] for row in csv.DictReader(file)] == [f"'{row.stack}" for row in ROWS]


def test_a_refusal_is_no_fault_but_wrong_bytes_are():
    assert cost.fault(Results(ROWS)) is None
    assert cost.fault(Results(ROWS[-1:])) == "nothing could be measured"
    wrong = replace(ROWS[-1], note="a read gave wrong bytes")
    assert "wrong bytes" in cost.fault(Results([*ROWS, wrong]))
