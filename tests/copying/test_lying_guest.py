"""`get` and `put` in the sanitized proxy, over a mock guest that lies.

Whatever the guest says, the command ends, and nothing changes outside the folder.
BAKLAVA_LIES_SECONDS and BAKLAVA_LIES_SEED lengthen and vary the random test.
"""

import contextlib
import itertools
import os
import stat
import time
from types import SimpleNamespace

import pytest

from baklava.appliance.copying import Order
from copying import folders
from copying.hostile import Shifty, directory, inode, link
from mount.mock import tree, wire
from mount.mock.rig import CRASHED, Rig
from mount.mock.wire import Gateway, idl
from support import LONG, tool

SECONDS = int(os.environ.get("BAKLAVA_LIES_SECONDS", "0"))
SEED = int(os.environ.get("BAKLAVA_LIES_SEED", "1"))


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    (folder / "victim").write_text("mine")
    before = folders.everything(folder), (folder / "victim").stat().st_ctime_ns
    yield folder
    assert (folders.everything(folder), (folder / "victim").stat().st_ctime_ns) == before


@pytest.fixture
def start(tmp_path, outside):
    """Starts `get PATHS out`, or another order. `calls` come before the guest answers anything."""

    def start(*calls, paths=("/",), order=None, **options) -> Rig:
        point = SimpleNamespace(path=tmp_path / "out", is_mounted=False)
        order = order or Order("get", paths, "out")
        rig = Rig(point, order.verb == "get", before_boot=calls, **order.options([]), **options)
        return rigs.enter_context(contextlib.closing(rig))

    with contextlib.ExitStack() as rigs:
        yield start
    assert {path.stem for path in tmp_path.iterdir()} <= {"out", "outside"}
    tool("chmod", "-R", "u+rwx", "-f", tmp_path / "out.img", *tmp_path.glob("out"))
    tool("rm", "-rf", tmp_path / "out")  # Python can't remove the deepest.


def planting(names):
    return "plant", directory(names).names


def test_an_honest_guest(start):
    rig = start()
    rig.check_end(0)
    assert {name: (rig.path / name).read_bytes() for name in tree.FILES} == {
        name: rig.contents(name) for name in tree.FILES
    }


@pytest.mark.parametrize("name", ["..", ".", "", "../outside/victim", "a\0b"])
def test_an_impossible_name(start, name):
    rig = start(planting({"bad": directory({name: inode()}), "good": inode()}))
    rig.check_end(1)
    assert "/bad: cannot list all of it" in rig.messages
    assert sorted(path.name for path in rig.path.rglob("*")) == ["bad", "good"]


def test_no_link_is_followed(start, outside):
    """The same names come as links first, and then as a directory and a file."""
    twice = link(outside / "victim", links=2, mode=0o777, owner=9)
    first = directory({"way": link(outside), "file": link(outside / "victim"), "a": twice})
    second = directory({"way": directory({"new": inode()}), "file": inode(size=9), "b": twice})
    rig = start(planting({"first": first, "second": second}), paths=["/first/.", "/second/."])
    rig.check_end(1)
    assert "/way: " in rig.messages and "/file: " in rig.messages
    assert [path.is_symlink() for path in rig.path.iterdir()] == [True] * 4


def test_no_device_or_set_id_file_for_a_user(start):
    names = {
        "disk": inode(idl.kind_block_device, device=8 << 20),
        "whiteout": inode(idl.kind_character_device),  # Linux would let anyone make this one.
        "su": inode(size=9, mode=0o6755, owner=1201, group=1201),
        "shared": directory({"inner": inode(mode=0o2755)}, mode=0o2000),
    }
    rig = start(planting(names), prefix=folders.not_as_root())
    rig.check_end(1)
    assert rig.messages.count("only root may make a device") == 2
    modes = {path.name: stat.filemode(path.lstat().st_mode) for path in rig.path.iterdir()}
    assert modes == {"su": "-rwxr-xr-x", "shared": "d---------"}


def test_root_makes_no_set_id_file_for_an_owner_who_cannot_be(start):
    rig = start(planting({"su": inode(mode=0o4755, owner=2**32 - 1)}))
    rig.check_end(0)
    assert not (rig.path / "su").stat().st_mode & stat.S_ISUID


def test_a_directory_within_itself(start):
    loop = directory({"file": inode(size=5)})
    loop.names |= {b"a": loop, b"b": loop}
    rig = start(planting({"loop": loop}))
    rig.check_end(1)
    assert rig.messages.count("lies within itself") == 2
    assert [path.name for path in rig.path.rglob("*")] == ["loop", "file"]


def test_a_loop_whose_directories_all_seem_to_differ(start):
    loop = Shifty(wire.DIRECTORY, 0)
    loop.names = {letter * (1 if LONG else 200): loop for letter in (b"a", b"b")}
    rig = start(planting({"loop": loop, "other": directory({"deep": directory({"f": inode()})})}))
    rig.check_end(1)
    assert "too deep" in rig.messages
    assert (rig.path / "other/deep/f").exists()


def test_a_listing_that_goes_round(start):
    rig = start(("hold", Gateway.list))
    rig.await_held(1)
    rig.guest.lie(Gateway.list, found=wire.entry(wire.Attributes(kind=wire.FILE), 4), names=b"file")
    rig.guest.release()
    rig.check_end(1)
    assert "/: cannot list all of it" in rig.messages


def test_a_file_that_is_shorter_than_it_claims_leaves_no_copy(start):
    short = inode(size=5)
    short.told = {"size": 2**50, "allocated": 2**50}
    rig = start(planting({"short": short, "good": inode(size=5)}))
    rig.check_end(1)
    assert [path.name for path in rig.path.iterdir()] == ["good"]


def test_a_guest_that_dies_leaves_no_draft(start):
    rig = start(("hold", Gateway.read))
    rig.await_held(3)
    rig.guest.exit()
    rig.check_end(CRASHED)
    assert [path for path in rig.path.rglob("*") if not path.is_dir()] == []


def test_put_does_not_believe_that_a_file_is_whole(start, outside):
    rig = start(("hold", Gateway.write), order=Order("put", ["outside/victim"], "/"))
    rig.await_held(1)
    rig.guest.lie(Gateway.change, size=3)
    rig.guest.release()
    assert rig.proxy.wait() == 1
    assert "outside/victim: Input/output error" in rig.messages


def test_put_notices_a_source_that_changes_in_place(start, tmp_path):
    (source := tmp_path / "out.txt").write_text("before")
    os.utime(source, (0, 0))
    rig = start(("hold", Gateway.write), order=Order("put", [source.name], "/"))
    rig.await_held(1)
    source.write_text("after!")
    rig.guest.release()
    assert rig.proxy.wait() == 1
    assert "out.txt: it changed while it was read" in rig.messages


def test_random_lies(start):
    deadline = time.monotonic() + SECONDS
    for seed in itertools.count(SEED):
        if seed >= SEED + 2 and time.monotonic() > deadline:
            break
        print("seed", seed)
        rig = start(("mutate", seed), paths=["/", "/many", "/folder/inner"])
        assert rig.proxy.wait() in (0, 1)
        rig.check_end(rig.proxy.returncode)
        rig.close()
        tool("rm", "-rf", rig.path)
