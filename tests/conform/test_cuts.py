"""`conform --cuts` passes sound stacks, and says what faulty layers lose."""

import re
import shlex
import shutil

import pytest

from baklava.cuts.stacks import Subject
from baklava.cuts.trials import Verdict, run_trial
from baklava.machine import Settings
from baklava.stack import load_stack
from restart.torture import needs_restart
from support import BIN, ROOT, tool

pytestmark = needs_restart

EXAMPLES = sorted(ROOT.glob("stacks/*.toml"))
SHELL = 'app.shell = { program = "shell", root = "top" }\n'
DISK = 'server.disk = { type = "ramdisk", size = "16MiB" }\n'
LAYER = f'type = "{BIN}/test-lossy-layer"'


def below(fault, kind="fat"):
    return f"""{DISK}{SHELL}
        server.mine = {{ {LAYER}, on = "disk", fault = "{fault}" }}
        server.top = {{ type = "{kind}", on = "mine", format = true }}
    """


def above(fault):
    return f"""{DISK}{SHELL}
        server.fat = {{ type = "fat", on = "disk", format = true }}
        server.top = {{ {LAYER}, on = "fat", fault = "{fault}" }}
    """


def subject_of(path):
    stack = load_stack(path)
    return Subject(stack, "shell", stack.apps["shell"].root)


def trial(stack):
    return run_trial(stack, Settings(timeout=120), {}, verbose=False)


def test_a_swallowed_flush_is_told_with_a_command_that_shows_it_again(baklava):
    stack = baklava.stack(above("swallows_flush"), "my stack.toml")
    report = baklava("conform", "--cuts", stack.name, "--seed", "7", status=1).text
    failure = re.search(r"^FAILED +power cuts\n(?: +.*\n)+", report, re.M)[0]
    assert re.search(r"/baklava-cuts/.* synced", failure)
    assert re.search(r"Power cut \d+ came (during|after) step \d+", failure)
    command = shlex.split(re.search("To see it again: baklava (.*)", failure)[1])
    assert command == ["conform", "--cuts", stack.name, "--seed", "7", "--seconds", "0"]
    again = trial(subject_of(stack).for_cuts(7, 50))
    assert again.problem in failure
    assert again.when.splitlines()[-1] in failure


def test_a_write_that_a_flush_overtakes_is_lost_in_a_cut(baklava):
    result = trial(subject_of(baklava.stack(below("reorders"))).for_cuts(1, 50))
    assert result.verdict is Verdict.FAILED
    assert re.search(r"it lost [1-9]", result.when)


def test_a_buffer_that_says_nothing_is_found_by_kills_and_a_sound_one_passes(baklava):
    result = trial(subject_of(baklava.stack(below("keeps_quiet"))).for_kills(1, 8, ["mine"]))
    assert result.verdict is Verdict.FAILED
    assert "of mine" in result.when

    sound = subject_of(baklava.stack(below("none")))
    assert trial(sound.for_kills(1, 8, ["mine"])).verdict is Verdict.PASSED
    cuts = trial(sound.for_cuts(1, 15))
    assert cuts.verdict is Verdict.PASSED
    assert any(cut.split()[1] != "0" for cut in cuts.said["cut"])


def test_a_disk_is_only_read(baklava, make_image):
    card = make_image({"/kept": b"mine"})
    before = card.path.read_bytes(), card.path.stat().st_mtime_ns
    stack = baklava.stack(f"""{SHELL}
        server.disk = {{ type = "disk", image = "{card}" }}
        server.top = {{ type = "fat", on = "disk" }}
    """)
    subject = subject_of(stack)
    for booted in subject.for_cuts(1, 3), subject.for_kills(1, 2, ["top"]):
        result = trial(booted)
        assert result.verdict is Verdict.PASSED
        assert result.count >= 2
    assert (card.path.read_bytes(), card.path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    ("servers", "reason"),
    [
        ('server.top = { type = "scratch" }', "it is on no disk"),
        (
            DISK + 'server.top = { type = "fat", on = "disk", read_only = true }',
            "all that it keeps on a disk or ramdisk is read-only",
        ),
        (
            DISK + 'server.fat = { type = "fat", on = "disk", format = true }\n'
            'server.top = { type = "access", on = "fat", rules = [{path="/**", allow=["read"]}] }',
            "no directory can be made in / (Permission denied)",
        ),
    ],
    ids=["scratch", "read-only", "rules"],
)
def test_a_stack_that_can_lose_nothing_does_not_pass(baklava, servers, reason):
    run = baklava("conform", "--cuts", baklava.stack(SHELL + servers), status=1)
    assert f"top: not tested: {reason}" in run.text


@pytest.mark.long
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_passes_and_its_images_stay_as_they_were(baklava, tmp_path, example):
    shutil.copytree(ROOT / "stacks", tmp_path / "stacks", ignore=shutil.ignore_patterns("images"))
    if "make-images" in example.read_text():
        tool(tmp_path / "stacks/make-images")
    images = {path: path.read_bytes() for path in tmp_path.glob("stacks/images/*")}
    run = baklava("conform", "--cuts", f"stacks/{example.name}", "--seconds", "0", timeout=600)
    assert run.lines[-1].endswith(" passed, 0 failed, 0 not tested")
    assert all(path.read_bytes() == contents for path, contents in images.items())


@pytest.mark.long
@pytest.mark.parametrize("kind", ["exfat", "ext", "store"])
def test_the_other_formats_pass(baklava, kind):
    stack = baklava.stack(below("none", kind))
    baklava("conform", "--cuts", stack, "--seconds", "0", timeout=600)
