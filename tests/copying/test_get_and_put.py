"""`get` and `put` on real guests. Each format's own tools make or judge the other side."""

import os
import pty
import select
import signal
import stat
import subprocess
import time

import pytest

from copying import folders
from copying.folders import contents, everything, make_plain, make_system
from support import ENVIRONMENT, LONG, MIB, Baklava, tool

TCG = "--accel", "tcg"
SECOND = 10**9


def losses(run) -> dict[str, str]:
    """The reason by the path."""
    lines = (line.split(": ", 2) for line in run.stderr.splitlines())
    return {parts[1]: parts[2] for parts in lines if parts[0] == "baklava" and len(parts) == 3}


def test_fat_both_ways(baklava, make_image, tmp_path):
    card, tree = make_image(size=64 * MIB, fat=32), make_plain(tmp_path / "tree")
    (tree / "one byte").chmod(0o444)
    os.setxattr(tree / "empty", "user.origin", b"the web")
    run = baklava("put", *TCG, "-p", card, "tree", "tree/DCIM/.", "/new/place")
    assert run.stderr == "baklava: the volume stores no extended attributes, so they are left out\n"
    card.fsck()
    card.mtools("mcopy", "-s", "::/new/place", tmp_path / "by mtools")
    tool("diff", "-r", tree, tmp_path / "by mtools/tree")
    tool("diff", "-r", tree / "DCIM/100CANON", tmp_path / "by mtools/100CANON")

    before = card.path.read_bytes()
    assert not baklava("get", *TCG, card, "/NEW/place/tree/.", "out").stderr
    assert contents(tmp_path / "out") == contents(tree)
    assert not (tmp_path / "out/one byte").stat().st_mode & stat.S_IWUSR
    assert card.path.read_bytes() == before


def test_what_fat_cannot_hold_is_named_and_the_rest_is_copied(baklava, make_image, tmp_path):
    card = make_image({"/d/in the way/a": b"a", "/d/Old long name": b"old"})
    tree = tmp_path / "d"
    (tree / "Folder").mkdir(parents=True)
    good = "A long name.txt", "ALONGN~1.TXT", "README", "zebra"
    for name in *good, "readme", "folder", "a:b", "dot.", "in the way", "OLDLON~1":
        (tree / name).write_text(name)
    (tree / "link").symlink_to("zebra")
    os.mkfifo(tree / "fifo")
    tool("truncate", "--size", "4G", tree / "huge")
    found = losses(baklava("put", *TCG, card, "d", "absent", card, "/", status=1))
    expected = {
        "absent": "No such file",
        str(card): "the image itself",
        "d/readme": "can't tell its name from",
        "d/folder": "can't tell its name from",
        "d/a:b": "doesn't allow this name",
        "d/dot.": "name",
        "d/in the way": "a directory has its name",
        "d/OLDLON~1": 'means "Old long name"',
        "d/link": "symbolic link",
        "d/fifo": "FIFO",
        "d/huge": "too large",
    }
    assert found.keys() == expected.keys()
    assert [path for path, words in expected.items() if words not in found[path]] == []
    card.fsck()
    old = {"in the way": None, "in the way/a": b"a", "Old long name": b"old"}
    assert card.tree("/d") == old | {"Folder": None} | {name: name.encode() for name in good}


def test_a_replacement_is_not_replaced_by_another_spelling(baklava, make_image, tmp_path):
    card = make_image({"/Readme": b"old"})
    names = ["README", *(f"between{number}" for number in range(40)), "readme"]
    for name in names:
        (tmp_path / name).write_text(name)
    assert list(losses(baklava("put", *TCG, card, *names, "/", status=1))) == ["readme"]
    assert card.read("/README") == b"README"


def test_a_full_volume_keeps_the_old_file(baklava, make_image, tmp_path):
    old, new = b"old" * MIB, b"new" * MIB
    card = make_image({"/kernel": old, "/config": b"old"}, size=5 * MIB)
    for name, data in ("kernel", new), ("config", b"new"), ("more", bytes(MIB)):
        (tmp_path / name).write_bytes(data)
    found = losses(baklava("put", *TCG, card, "kernel", "config", "more", "/", status=1))
    assert list(found) == ["kernel"] and "--remove-destination" in found["kernel"]
    assert card.tree() == {"kernel": old, "config": b"new", "more": bytes(MIB)}
    card.fsck()
    baklava("put", *TCG, "--remove-destination", card, "kernel", "/")
    assert card.read("/kernel") == new
    card.fsck()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL] if LONG else [signal.SIGINT])
def test_an_interrupted_put_keeps_the_old_file(baklava, make_image, tmp_path, number):
    card = make_image({"/video": b"old"}, size=4096 * MIB)
    tool("truncate", "--size", "3G", tmp_path / "video")
    blocks = card.path.stat().st_blocks
    screen, terminal = pty.openpty()
    command = [*Baklava.COMMAND, "put", *TCG, card, "video", "/"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stderr=terminal) as put:
        try:
            while card.path.stat().st_blocks < blocks + 4096 and put.poll() is None:
                time.sleep(0.002)
            put.send_signal(signal.SIGSTOP)  # It then has been at work for long enough.
            time.sleep(0.6)
            put.send_signal(signal.SIGCONT)
            assert select.select([screen], [], [], 60)[0]
            assert b"\r0 files, " in os.read(screen, 100)
        finally:
            put.send_signal(number)
    os.close(screen)
    os.close(terminal)
    assert card.read("/video") == b"old"
    if number == signal.SIGINT:
        assert put.returncode == 130
        assert list(card.tree()) == ["video"]
        card.fsck()


def test_damage_is_named_and_the_rest_is_copied(baklava, make_image, tmp_path):
    files = {"/CUT": b"c" * 10000, "/GOOD": b"good", "/DIR/LOOP/A": b"a", "/DIR/B": b"b"}
    card = make_image(files)
    cut, directory, loop = (card.find(name.ljust(11)) for name in (b"CUT", b"DIR", b"LOOP"))
    card.poke(cut + 28, (50000).to_bytes(4, "little"))
    card.poke(loop + 26, card.path.read_bytes()[directory + 26 : directory + 28])
    out = tmp_path / "out"
    out.mkdir()
    (out / "CUT").write_text("an earlier copy")
    found = losses(baklava("get", *TCG, card, "/", "/absent", "out", status=1))
    assert found.keys() == {"/CUT", "/DIR/LOOP", "/absent"}
    left = {
        str(path.relative_to(out)): path.read_text() for path in out.rglob("*") if path.is_file()
    }
    assert left == {"CUT": "an earlier copy", "GOOD": "good", "DIR/B": "b"}


def test_get_replaces_neither_the_image_nor_what_a_link_leads_to(baklava, make_image, tmp_path):
    card = make_image({"/card0.img": b"x", "/soft": b"x", "/hard": b"x", "/folder/a": b"x"})
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    (tmp_path / "soft").symlink_to(outside / "file")
    (tmp_path / "hard").hardlink_to(outside / "file")
    (tmp_path / "folder").symlink_to(outside)
    assert losses(baklava("get", *TCG, card, "/", ".", status=1)).keys() == {
        "/card0.img",
        "/folder",
    }
    assert [path.read_text() for path in outside.iterdir()] == ["mine"]
    assert (tmp_path / "soft").read_text() == (tmp_path / "hard").read_text() == "x"
    card.fsck()


@pytest.mark.parametrize("arguments", [["a", "/absent"], ["a", "/file"], ["--read-only", "a", "/"]])
def test_a_bad_destination_changes_nothing(baklava, make_image, tmp_path, arguments):
    card = make_image({"/file": b"x"})
    (tmp_path / "a").write_text("a")
    before = card.path.read_bytes()
    assert list(losses(baklava("put", *TCG, card, *arguments, status=1))) == arguments[-1:]
    assert card.path.read_bytes() == before


# ---- ext


def test_get_keeps_all_that_mke2fs_has_stored(baklava, tmp_path):
    tree = make_system(tmp_path / "top/tree")
    (tree / "linked link").unlink()  # mke2fs would make it a link of its own.
    tool("mkfs.ext4", "-q", "-d", tree.parent, tmp_path / "disk.img", "64M")
    (tmp_path / "out").mkdir()
    os.setxattr(tmp_path / "out", "system.posix_acl_default", folders.access_list(79))
    for _ in range(2):  # The second finds the first's copies in its way.
        assert not baklava("get", *TCG, "disk.img", "/tree", "out").stderr
        assert everything(tmp_path / "out/tree", SECOND) == everything(tree, SECOND)


def test_put_keeps_all_in_ext4_inside_qcow2(baklava, tmp_path):
    tree, raw, disk = make_system(tmp_path / "tree"), tmp_path / "raw", tmp_path / "disk.qcow2"
    tool("mkfs.ext4", "-q", "-I", "256", raw, "64M")
    tool("qemu-img", "convert", "-O", "qcow2", raw, disk)
    for _ in range(2):  # The second replaces each file, under a default access list too.
        assert not baklava("put", *TCG, disk, "tree", "/").stderr
    tool("qemu-img", "check", disk)
    tool("qemu-img", "convert", "-O", "raw", disk, raw)
    tool("e2fsck", "-fn", raw)
    run = baklava("get", *TCG, disk, "/tree", "/tree/relative/linked", "out")
    assert not run.stderr
    assert everything(tmp_path / "out/tree") == everything(tree)
    assert (tmp_path / "out/linked").samefile(tmp_path / "out/tree/one byte")


def test_an_overlay_takes_the_changes(baklava, make_image, tmp_path):
    old, new = os.urandom(MIB), os.urandom(MIB)
    card = make_image({"/old": old})
    before = card.path.read_bytes()
    (tmp_path / "new").write_bytes(new)
    baklava("put", *TCG, "--overlay", "top.qcow2", card, "new", "/")
    baklava("get", *TCG, "--overlay", "top.qcow2", card, "/", "out")
    assert [(tmp_path / "out" / name).read_bytes() for name in ("old", "new")] == [old, new]
    assert card.path.read_bytes() == before


def test_a_user_who_is_not_root(tmp_path):
    tree = tmp_path / "tree"
    (tree / "closed").mkdir(parents=True)
    (tree / "closed/su").write_text("program")
    (tree / "closed/su").chmod(0o4755)
    (tree / "closed").chmod(0o500)
    command = [*folders.not_as_root(), *Baklava.COMMAND]
    options = "--format", "ext2", "--size", "4M", "--from", "tree", "--owner", "0:0"
    tool(*command, "create", *TCG, "disk.img", *options, cwd=tmp_path)
    told = tool("debugfs", "-R", "stat /closed/su", tmp_path / "disk.img").decode().split()
    assert [told[told.index(each) + 1] for each in ("Mode:", "User:")] == ["04755", "0"]
    tool(*command, "get", *TCG, "disk.img", "/closed", "out", cwd=tmp_path)
    assert stat.filemode((tmp_path / "out/closed/su").stat().st_mode) == "-rwxr-xr-x"
    assert stat.filemode((tmp_path / "out/closed").stat().st_mode) == "dr-x------"


def test_exfat_both_ways(baklava, tmp_path):
    tree, card = make_plain(tmp_path / "tree"), tmp_path / "card.img"
    tool("truncate", "--size", "128G", card)
    tool("mkfs.exfat", card)
    assert not baklava("put", *TCG, card, "tree", "/").stderr
    tool("fsck.exfat", "-n", card)
    assert not baklava("get", *TCG, card, "/tree", "out").stderr
    assert contents(tmp_path / "out/tree") == contents(tree)
