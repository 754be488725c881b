"""The union, and what `route` and `check` say of servers that are on several."""

import re
from dataclasses import replace

import pytest

from baklava.cuts.stacks import Subject
from baklava.cuts.trials import Verdict, run_trial
from baklava.machine import Settings
from baklava.stack import load_stack
from restart.torture import needs_restart
from support import BIN, ROOT, Image, outlives_a_task, tool

UPPERS = {
    "fat": """
        server.top-disk = { type = "ramdisk", size = "8MiB" }
        server.upper = { type = "fat", on = "top-disk", format = true }""",
    "scratch": 'server.upper = { type = "scratch" }',
}


def union_on(baklava, card, upper, more="", on="upper"):
    return baklava.stack(f"""{upper}
        server.disk = {{ type = "ramdisk", image = "{card}" }}
        server.lower = {{ type = "fat", on = "disk" }}
        server.union = {{ type = "union", on = ["{on}", "lower"] }}
        app.shell = {{ program = "shell", root = "union" }}
        {more}
    """)


@outlives_a_task
@pytest.mark.parametrize("upper", UPPERS)
def test_changes_stay_and_removed_names_stay_away(baklava, make_image, tmp_path, upper):
    files = {f"/{name}": f"{name}\n".encode() for name in ("edit", "gone", "move", "over", "d/e/f")}
    files |= {"/tree/leaf": b"leaf\n", "/full/file": b""}
    files |= {f"/many/{index}": b"" for index in range(140)}
    card = make_image(files)
    steps = [
        "cd /d/e; echo more >> f; cd /",
        "echo 2 >> /edit; rm /gone; mv /move /moved; mv /moved /over; mv /tree /bush",
        "echo new > /many/new; rm -r /many; mkdir /many; echo back > /gone; rm /gone",
        "sync; kill union; kill lower",
        "find /",
        "cat /edit /over /d/e/f /bush/leaf",
    ]
    refusals = {
        "rmdir /full": "not empty",
        "mkdir /full": "File exists",
        "cat /gone": "No such file",
        "cat /.union": "Permission denied",
    }
    out = Image(tmp_path / "out.img")
    stack = union_on(baklava, card, UPPERS[upper])
    run = baklava.script(stack, "--save", f"disk={out}", steps=steps, refusals=refusals)
    names = "/ /bush /bush/leaf /d /d/e /d/e/f /edit /full /full/file /many /over"
    assert " ".join(sorted(run.lines[:11])) == names
    assert " ".join(run.lines[11:]) == "edit 2 move d/e/f more leaf"
    assert out.path.read_bytes() == card.path.read_bytes()


def test_random_operations_agree_with_the_model_of_posix(baklava):
    stack = baklava.stack(f"""
        server.upper = {{ type = "scratch" }}
        server.lower = {{ type = "scratch" }}
        server.union = {{ type = "union", on = ["upper", "lower"] }}
        app.model = {{ program = "test-model", root = "union", args = ["{0x3F8}", "1", "700"] }}
    """)
    assert baklava("run", stack).lines == ["seed 1: agreed"]


def test_rules_on_the_upper_tree_judge_changes_to_lower_files(baklava, make_image):
    rules = '[{ path = "/kept", allow = ["read"] }, { path = "/**", allow = ["read", "write"] }]'
    guard = f'server.guard = {{ type = "access", on = "upper", rules = {rules} }}'
    card = make_image({"/kept": b"kept\n", "/free": b""})
    commands = "rm /kept", "echo > /KEPT", "mv /kept /a", "mv /free /kept"
    run = baklava.script(
        union_on(baklava, card, UPPERS["fat"], guard, on="guard"),
        steps=[],
        refusals=dict.fromkeys(commands, "Permission denied"),
        after=["rm /free; ls -A /; cat /kept"],
    )
    assert run.lines == ["kept", "kept"]


def test_a_copy_that_fails_or_was_cut_short_leaves_no_trace(baklava, make_image):
    top = make_image({"/cut/.union.partial": b"half"}, size=1 << 20)
    upper = f"""
        server.top-disk = {{ type = "ramdisk", image = "{top}" }}
        server.upper = {{ type = "fat", on = "top-disk" }}"""
    run = baklava.script(
        union_on(baklava, make_image({"/large": b"x" * (2 << 20)}), upper),
        steps=["stat -c %s /large; rmdir /cut"],
        refusals={"echo >> /large": "No space"},
        after=["stat -c %s /large; rm /large; ls -A /"],
    )
    assert run.lines == ["2097152"] * 2


@needs_restart
@pytest.mark.parametrize(
    ("upper", "rounds"),
    [
        ("fat", 40),
        *(pytest.param(each, 400, marks=pytest.mark.long) for each in ("fat", "exfat", "ext")),
    ],
)
def test_lower_files_are_changed_and_removed_through_power_cuts(baklava, make_image, upper, rounds):
    """`conform --cuts` makes its own files, which are all the upper tree's."""
    names = "edit", "gone", "move", "over", "d/last"
    files = {f"/{n}/{name}": name.encode() * 500 for n in range(rounds) for name in names}
    top = UPPERS["fat"].replace('"fat"', f'"{upper}"').replace("8MiB", "64MiB")
    stack = load_stack(union_on(baklava, make_image(files), top))
    stack = Subject(stack, "shell", stack.apps["shell"].root).for_cuts(1, rounds)
    app = replace(stack.apps["shell"], program=BIN / "test-union-cuts", args=[str(rounds)])
    result = run_trial(replace(stack, apps={"shell": app}), Settings(timeout=300), {}, False)
    assert result.verdict is Verdict.PASSED, (result.problem, result.when)
    assert {"copied", "untouched", "covered"} <= set(result.said["saw"])


def ways_in(lines):
    """By heading, the three lines that `check` draws."""
    found = re.findall(r"^(where .*)\n(base .*)\n(read .*)\n(write .*)", "\n".join(lines), re.M)
    return {heading: rest for heading, *rest in found}


def routes(run):
    return [line for line in run.lines if re.match("(base|read|write) ", line)]


def test_route_and_check_agree_on_a_union(baklava, make_image):
    stack = union_on(baklava, make_image({"/a": b"a" * 9000}), UPPERS["fat"])
    low = ["base union", "read disk", "write union"]
    high = ["base union", "read top-disk", "write top-disk"]
    run = baklava.shell("route /a; route /a; echo >> /a; route /a", options=[stack])
    assert routes(run) == low + low + high
    drawn = ways_in(baklava("check", stack).lines)
    assert drawn == {"where union uses upper": high, "where union uses lower": low}


def test_route_and_check_agree_on_a_backing_file(baklava, make_image, tmp_path):
    """The first route to write marks the volume dirty, which moves the small file's cluster."""
    card = make_image({"/small": b"s"}, size=1 << 20)
    card.add({"/filler": bytes(200_000)})
    card.add({"/far": b"f" * 9000})
    tool("qemu-img", "create", "-f", "qcow2", "-b", card.path, "-F", "raw", tmp_path / "top.qcow2")
    stack = baklava.stack(f"""
        server.a = {{ type = "ramdisk", image = "top.qcow2" }}
        server.b = {{ type = "ramdisk", image = "{card}" }}
        server.both = {{ type = "qcow2", on = ["a", "b"] }}
        server.fat = {{ type = "fat", on = "both" }}
        app.shell = {{ program = "shell", root = "fat" }}
    """)
    seen = routes(baklava.shell("route /small; route /far; route /small", options=[stack]))
    assert seen[1] == "read b"
    drawn = ways_in(baklava("check", stack).lines)
    assert drawn["where both uses b"] == seen[3:6]
    # fat keeps the route for writing that it got before the cluster moved.
    assert drawn["where both uses a"][:2] == seen[6:8] == ["base fat", "read a"]


def test_a_union_refuses_trees_that_it_cannot_join(baklava):
    stack = f"""{UPPERS["fat"]}
        server.lower = {{ type = "scratch" }}
        server.union = {{ type = "union", on = ["upper", "lower"] }}
        app.shell = {{ program = "shell", root = "union" }}
    """
    run = baklava.shell("ls", options=[baklava.stack(stack)], status=1)
    assert "ignores letter case" in run.stderr
    alone = baklava.stack(stack.replace(', "lower"]', "]"))
    assert "names 1 server; it takes 2" in baklava("check", alone, status=2).stderr


@pytest.mark.parametrize("example", ["trash", "union"])
def test_the_examples_can_be_read_in_a_lecture(example):
    assert (ROOT / "servers" / example / "main.cc").read_text().count("\n") < 100
