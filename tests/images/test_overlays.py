"""qcow2 images in the default stack, and --overlay, --transient and --backing."""

import json
import os
import shlex
import time

import pytest

from baklava.stack import base_stamp
from qcow2.images import packed, partitioned, unpacked
from support import ENVIRONMENT, MIB, tool


@pytest.fixture
def card(make_image):
    return make_image({"name": b"inside"}, MIB).path


def boots(run):
    return run.stderr.count("root: disk started")


def on_top(path, name, kind):
    tool("qemu-img", "create", "-f", "qcow2", "-u", "-b", name, "-F", kind, path, "1M")
    return path


def test_a_compressed_image_is_changed_through_an_overlay(baklava, card, tmp_path):
    image, overlay = packed(card, "-c"), tmp_path / "my, changes.qcow2"
    image.chmod(0o400)
    before, options = image.read_bytes(), ["-v", "--disk", image, "--overlay", overlay]

    first = baklava.shell("cp name copy", options=options)
    second = baklava.shell("cat copy", "rm name", options=[*options, "--transient"])

    assert (boots(first), boots(second), second.text) == (1, 1, "inside")
    assert image.read_bytes() == before
    assert overlay.stat().st_mode & 0o077 == 0
    recorded = json.loads(tool("qemu-img", "info", "--output=json", overlay))
    assert recorded["backing-filename"] == image.name
    assert recorded["backing-filename-format"] == "qcow2"
    assert unpacked(overlay).tree() == {"name": b"inside", "copy": b"inside"}


def test_a_new_overlay_records_what_the_image_is_whatever_its_name(baklava, card, tmp_path):
    image, overlay = packed(card).rename(tmp_path / "cloud.img"), tmp_path / "changes"
    baklava.shell("cp name copy", options=["--image", image, "--overlay", overlay])
    assert unpacked(overlay).read("copy") == b"inside"
    assert baklava.shell("cat copy", options=["--disk", image, "--overlay", overlay]).text


def test_transient_changes_are_seen_and_leave_nothing(baklava, card, tmp_path):
    stack = baklava.stack("""
        server.disk = { type = "disk" }
        server.fat = { type = "fat", on = "disk" }
        app.shell = { program = "shell", root = "fat" }
    """)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = [stack, "--disk", card, "--transient"]
    assert baklava.shell("mv name new", "cat new", options=options).text == "inside"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_chain_opens_as_far_as_the_user_allows(baklava, card, tmp_path):
    middle = on_top(tmp_path / "the middle.img", card.name, "raw")
    top = on_top(tmp_path / "top.qcow2", middle.name, "qcow2")
    before, options = [card.read_bytes(), middle.read_bytes()], ["--disk", top, "--backing", middle]

    said = baklava.shell("ls", options=options, status=1).stderr
    remedy = shlex.split(said.rpartition(", add ")[2])
    baklava.shell("cp name copy", options=[*options, *remedy])

    assert remedy == ["--backing", str(card)]
    assert unpacked(top).read("copy") == b"inside"
    assert [card.read_bytes(), middle.read_bytes()] == before


def test_a_header_that_a_vm_wrote_into_a_raw_image_is_not_followed(baklava, card, tmp_path):
    raw = on_top(tmp_path / "vm.img", card.name, "raw")
    overlay = on_top(tmp_path / "changes.qcow2", raw.name, "raw")
    for options in ["--disk", raw, "--overlay", overlay], ["--disk", overlay, "--backing", raw]:
        said = baklava.shell("cat name", options=[*options, "--backing", card], status=1).stderr
        assert "starts with a qcow2 header, which is not followed" in said


def test_an_overlay_of_another_image_is_left_alone(baklava, card, tmp_path):
    overlay = on_top(tmp_path / "changes.qcow2", "other.img", "raw")
    before, options = overlay.read_bytes(), ["--disk", card, "--overlay", overlay]

    said = baklava.shell("rm name", options=options, status=1).stderr

    assert f"names the backing file 'other.img', so it is no --overlay of {card}" in said
    assert overlay.read_bytes() == before
    remedy = shlex.split(said.rpartition(", add ")[2])
    assert baklava.shell("cat name", options=[*options, *remedy]).text == "inside"


def test_an_overlay_is_kept_only_for_an_image_that_opens(baklava, card, tmp_path):
    (noise := tmp_path / "noise.img").write_bytes(b"x" * MIB)
    baklava.shell("ls", options=["--disk", noise, "--overlay", "new.qcow2"], status=1)
    assert not (tmp_path / "new.qcow2").exists()
    for options, words in (
        (["--overlay", card], "is the image itself"),
        (["--overlay", "new.qcow2", "--read-only"], "has not been made"),
        (["--transient", "--save", "out.img"], "no change reaches the ramdisk"),
        (["--backing", noise, "--save", noise], "is a backing file"),
    ):
        assert words in baklava.shell("ls", options=["--image", card, *options], status=2).stderr


def test_an_overlay_is_refused_once_its_image_has_changed(baklava, card, tmp_path):
    overlay = tmp_path / "changes.qcow2"
    options = ["--disk", card, "--overlay", overlay]
    baklava.shell("cp name copy", options=options)
    try:
        os.setxattr(card, "user.trial", b"")  # Nor is this a change of its bytes.
    except OSError:
        pytest.skip("the folder for tests has no extended attributes")
    base_stamp.check(overlay, card)
    tool("qemu-img", "commit", overlay)
    base_stamp.check(overlay, card)

    time.sleep(0.02)  # A tick of the clock that files' times come from.
    tool("mdel", "-i", card, "::name")
    before = overlay.read_bytes()
    for each in options, ["--disk", overlay, "--backing", card]:
        said = baklava.shell("rm copy", options=each, status=1).stderr
        assert f"{card} has changed since {overlay} was made" in said
    assert overlay.read_bytes() == before
    tool(*shlex.split(said.rpartition(", run ")[2]))
    base_stamp.check(overlay, card)


def meanwhile(monkeypatch, tmp_path, event, condition, script):
    """Runs a shell script as the command's Python first comes to that point."""
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, sys
def hook(event, arguments):
    if event == {event!r} and {condition} and not os.path.exists("{tmp_path}/met"):
        os.system("cd {tmp_path} && touch met && {script}")
sys.addaudithook(hook)
""")
    paths = filter(None, [str(tmp_path), ENVIRONMENT.get("PYTHONPATH")])
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", os.pathsep.join(paths))


def test_an_overlay_that_another_has_just_filled_is_not_taken_back(baklava, tmp_path, monkeypatch):
    (tmp_path / "noise.img").write_bytes(b"x" * MIB)
    meanwhile(monkeypatch, tmp_path, "fcntl.flock", "True", "echo theirs > new")
    said = baklava.shell("ls", options=["--disk", "noise.img", "--overlay", "new"], status=2).stderr
    assert "new is in use" in said and (tmp_path / "new").read_text() == "theirs\n"


def test_nobody_gets_a_new_overlay_before_it_is_taken_back(baklava, tmp_path, monkeypatch):
    (tmp_path / "noise.img").write_bytes(b"x" * MIB)
    is_after_the_boot = "arguments[0] == 'baklava.appliance.copying' and sys.argv[0] == '-c'"
    meanwhile(monkeypatch, tmp_path, "import", is_after_the_boot, "flock -n new touch got")
    baklava("put", "--accel", "tcg", "noise.img", "noise.img", "/", "--overlay", "new", status=1)
    assert [(tmp_path / each).exists() for each in ("met", "got", "new")] == [True, False, False]


def test_an_image_that_ends_before_its_second_partition_opens_as_its_first(baklava, make_image):
    disk = partitioned(make_image({"name": b"inside"}, MIB), room=MIB)
    table = b"label: dos\n1MiB,1MiB,c\n2MiB,,83\n"
    tool("sfdisk", "--no-tell-kernel", "--no-reread", disk, input=table)
    with disk.open("r+b") as file:
        file.seek(2 * MIB)
        file.write(b"x" * 65536)
    image = packed(disk)
    os.truncate(image, image.stat().st_size - 65536)

    run = baklava.shell("cat name", options=["--disk", image])
    listed = baklava("info", "--accel", "tcg", image)

    assert run.text == "inside" and "cut short" in run.stderr
    assert "partition 2 can't be read" in listed.stderr.rpartition("is not looked into")[2]
