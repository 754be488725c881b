"""A store's commands while it is mounted, with all that the proxy and Linux keep of its files."""

import mmap
import os
import random
import time

import pytest

from baklava.appliance.operating import operating
from baklava.appliance.start import Manner
from baklava.errors import BaklavaError
from baklava.machine import Settings
from baklava.stack import Choices
from luks_volumes import encrypt_luks2
from mount.mock.rig import CRASHED, outcome
from mount.mock.wire import Gateway
from mount.served import served, tree

DATA = random.Random(1).randbytes(300_000)


@pytest.fixture
def image(fuse, baklava, tmp_path):
    baklava("create", "--accel", "tcg", "work.store", "--format", "store", "--size", "32M")
    return tmp_path / "work.store"


def operator_of(place):
    return operating(place, Choices(), None, Settings(), Manner(place))


def is_encrypted(place):
    with operator_of(place) as operator:
        return operator.is_encrypted


def test_a_snapshot_has_every_write_and_a_restore_is_seen_at_once(mount, baklava, image):
    with served(mount, image) as mounted:
        top = mounted.path
        (top / "d").mkdir()
        for name in "d/gone", "patched", "mapped", "leased":
            (top / name).write_bytes(DATA)
        with (
            (top / "mapped").open("r+b") as file,
            mmap.mmap(file.fileno(), 0) as mapping,
            (top / "leased").open("r+b", buffering=0) as leased,
            (top / "log").open("ab", buffering=0) as log,
        ):
            mapping[:6] = b"before"
            os.pwrite(leased.fileno(), b"before", 200_000)
            for _ in range(5):
                log.write(DATA[:70_000])
            baklava("branch", image, "snapshot", "main", "then")
            mapping[:6] = b"after!"
            os.pwrite(leased.fileno(), b"after!", 200_000)
            log.write(b"after!")
        then = {"d": None, "d/gone": DATA, "patched": DATA, "log": DATA[:70_000] * 5}
        then["mapped"] = b"before" + DATA[6:]
        then["leased"] = DATA[:200_000] + b"before" + DATA[200_006:]

        (top / "d/gone").unlink()
        (top / "d/new").write_text("new")
        (top / "e").mkdir()
        (top / "e/f").write_text("deep")
        with (top / "patched").open("r+b") as file:
            file.write(b"changed")
        assert baklava("branch", top, "diff", "then", "main").lines == [
            *("D /d/gone", "A /d/new", "A /e", "A /e/f"),
            *("M /leased", "M /log", "M /mapped", "M /patched"),
        ]
        assert tree(top) != then  # Now all of it is cached, and so is what is absent.
        assert not any((top / "d" / name).exists() for name in ("x", "y", "z", "gone"))
        with (top / "leased").open("rb") as replaced, (top / "e/f").open() as removed:
            baklava("branch", top, "restore", "then", "/")
            outcome(os.fchmod, replaced.fileno(), 0o700)
            assert (top / "leased").stat().st_mode & 0o100 == 0
            assert removed.read() == "deep"
            assert replaced.read()[200_000:][:6] == b"after!"
        assert [(top / "d" / name).exists() for name in ("gone", "new")] == [True, False]
        assert tree(top) == then

        assert "in use" in baklava("branch", image, "delete", "main", status=1).stderr
        assert "not the top" in baklava("branch", top / "d", "list", status=2).stderr
        assert not is_encrypted(image)
        baklava("scrub", image)


def test_versions_come_and_go_as_folders(mount, baklava, image):
    with served(mount, image, "--branch", "*") as mounted:
        top = mounted.path
        (top / "main/a").write_text("old")
        assert not (top / "trial").exists()
        baklava("branch", top, "fork", "main", "trial")
        (top / "trial/a").write_text("new")
        baklava("branch", top / "main", "restore", "trial", "a")
        assert (top / "main/a").read_text() == "new"
        assert outcome(os.rename, top / "trial/a", top / "main/b") == "EXDEV"
        with (top / "trial/a").open():
            assert "in use" in baklava("branch", top, "delete", "trial", status=1).stderr
        baklava("branch", top, "delete", "trial")
        assert not (top / "trial").exists()
        assert list(top.iterdir()) == [top / "main"]


def test_a_restore_never_guesses_its_branch(mount, baklava, image):
    steps = "echo old > a", "branch fork main then", "echo new > a", "branch fork main trial"
    baklava.shell(*steps, options=["--disk", image])
    with served(mount, image, "--branch", "trial") as mounted:
        assert "--branch" in baklava("branch", image, "restore", "then", "a", status=2).stderr
        baklava("branch", image, "restore", "then", "a", "--branch", "main")
        assert (mounted.path / "a").read_text() == "new\n"
        assert baklava("branch", image, "diff", "then", "main").lines == []
    with served(mount, image, "--transient") as mounted:
        baklava("branch", image, "delete", "then", "--transient")
        assert baklava("branch", mounted, "list").lines == ["main", "trial"]
        assert baklava("branch", "--accel", "tcg", image, "list").lines == ["main", "then", "trial"]


@pytest.mark.long
def test_a_mount_says_that_it_is_encrypted(mount, image, tmp_path):
    (key := tmp_path / "key").write_text("secret")
    locked = encrypt_luks2(image, tmp_path / "locked.img", key)
    with served(mount, locked, "--key-file", key) as mounted:
        assert is_encrypted(locked)
        assert is_encrypted(mounted.path)


@pytest.mark.long
def test_a_command_may_use_the_disk_for_any_time(mount_mock):
    rig = mount_mock(patience=0.25, before_boot=[("keep_disk_busy",), ("hold", Gateway.inquire)])
    with operator_of(rig.path) as operator:
        call = rig.programs.submit(operator.ask, ["scrub"])
        time.sleep(11)
        rig.guest.release()
        assert call.result() == b"told\n"
    rig.unmount()


def test_a_guest_that_lies_about_a_command(mount_mock, baklava):
    rig = mount_mock()
    with rig.lying(Gateway.inquire, answer=b"a\x1b[2J\xff\n"):
        assert baklava("scrub", rig.path).stdout == b"a\\x1b[2J\xff\n"
    with operator_of(rig.path) as operator:
        for lie, words in (
            ({"outcome": 5}, "impossible outcome"),
            ({"next": 1, "answer": b""}, "is longer than"),
            ({"answer_count": 65537}, "Input/output error"),
        ):
            with rig.lying(Gateway.inquire, **lie), pytest.raises(BaklavaError, match=words):
                operator.inquire(["scrub"], limit=10_000)
        rig.guest.exit()
        with pytest.raises(BaklavaError, match="Input/output error"):
            operator.carry_out(["branch", "delete", "a"], changes_files=True)
    rig.unmount(CRASHED)


def test_a_call_on_an_open_file_waits_to_see_if_that_is_replaced(mount_mock):
    rig = mount_mock(before_boot=[("hold", Gateway.carry_out)])
    file = rig.open("file", os.O_RDONLY)
    with operator_of(rig.path) as operator:
        command = rig.programs.submit(operator.carry_out, ["restore"], changes_files=True)
        rig.await_held(1)
        rig.guest.seen()
        call = rig.programs.submit(os.utime, file, (0, 0))
        time.sleep(0.1)
        rig.guest.release()
        command.result(), call.result()
    seen = rig.guest.seen()
    assert seen.index("lookup") < seen.index("change")
    rig.unmount()
