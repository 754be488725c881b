"""`unmount` passes on what the stack told of, and fails exactly where changes may be lost."""

import errno
import json
import mmap
import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest

from baklava.appliance import mounts, stop
from baklava.errors import BaklavaError
from mount.mock import wire
from mount.mock.rig import outcome, wait_until
from mount.mock.wire import Gateway
from mount.served import run
from support import BIN, ENVIRONMENT, MIB, Baklava

DATA = bytes(range(256)) * 100
LOSS = "may be lost"
CARELESS = f"""
    server.disk = {{ type = "disk" }}
    server.fat = {{ type = "fat", on = "disk" }}
    server.careless = {{ type = {json.dumps(str(BIN / "test-careless"))}, on = "fat" }}
"""


@pytest.fixture
def card(make_image):
    return make_image({"/A.JPG": DATA, "/B.JPG": DATA[::-1]}, size=2 * MIB)


def test_damage_is_told_by_unmount(mount, card):
    image = bytearray(card.path.read_bytes())
    first, second = (image.index(name) + 26 for name in (b"A       JPG", b"B       JPG"))
    image[second : second + 2] = image[first : first + 2]
    card.path.write_bytes(image)
    mounted = mount(card)
    assert outcome(os.mkdir, mounted.path / "new") == "EROFS"
    assert not os.access(mounted.path, os.W_OK)
    told = mounted.run.stderr + mounted.unmount().stderr
    assert told.count("fat: the volume is damaged") == 1


def test_no_flood_hides_a_report_and_none_is_told_twice(mount_mock):
    rig = mount_mock(before_boot=[("say", b"\x10epartition: chose 2\n")])
    rig.guest.say(b"".join(b"audit: open %d\n" % number for number in range(100)))
    rig.guest.say(b"fat: damaged\n" + b"audit: more\n" * 100)
    told = rig.point.unmount().stderr
    assert "fat: damaged" in told and "chose" not in told
    assert len(told.splitlines()) < 30
    assert rig.messages.count("partition: chose 2") == 1


@pytest.mark.parametrize("is_synced", [False, True], ids=["unsynced", "synced"])
def test_a_dead_vm(mount, card, is_synced):
    mounted = mount(card)
    (mounted.path / "new").write_bytes(DATA)
    if is_synced:
        run("sync", mounted.path / "new")
    mounted.qemu.send(signal.SIGKILL)
    told = mounted.unmount(status=0 if is_synced else 3).stderr
    assert "its VM had failed" in told
    assert (LOSS in told) != is_synced


def test_a_killed_proxy_of_a_read_only_mount_has_lost_nothing(mount, card):
    mounted = mount(card, "--read-only")
    mounted.proxy.send(signal.SIGKILL)
    assert mounted.proxy.ends()
    assert LOSS not in mounted.unmount().stderr


def test_the_killed_proxy_of_another_user(mount_mock, monkeypatch):
    rig = mount_mock()
    rig.proxy.kill()
    rig.proxy.wait()
    theirs = replace(mounts.mount_at(rig.path), options=b"rw,user_id=54321")
    monkeypatch.setattr(mounts, "mount_at", lambda path: theirs)
    monkeypatch.setattr(os, "chdir", lambda path: None)
    with pytest.raises(BaklavaError, match=LOSS):
        stop.unmount(str(rig.path), force=False)


def test_a_server_that_crashes_with_unsynced_changes(baklava, mount, card):
    mounted = mount(card, "--stack", baklava.stack(CARELESS))
    (mounted.path / "outer/inner").mkdir(parents=True)
    run("sync", mounted)
    with suppress(OSError):
        (mounted.path / "losing").mkdir()
    (mounted.path / "outer/inner/after").touch()  # by handles that the crash has ended
    assert "careless has lost the changes" in mounted.unmount(status=1).stderr


def test_a_crash_has_a_backtrace(baklava, mount_point, card):
    point, stack = mount_point(), baklava.stack(CARELESS)
    command = [*Baklava.COMMAND, "mount", "--foreground", "--accel", "tcg", "--stack", stack]
    with subprocess.Popen([*command, card, point], env=ENVIRONMENT, stderr=subprocess.PIPE) as run:
        try:
            wait_until(lambda: point.is_mounted)
            with suppress(OSError):
                (point.path / "losing").mkdir()
            point.unmount(status=1)
            said = run.communicate(timeout=60)[1].decode()
        finally:
            run.kill()
    assert re.search(r"crashed: abort.*\n(.*\n)*root:   #0 .* at tests/mount/careless.cc:12", said)


def test_a_mapping_that_a_dead_vm_never_saw(mount_mock):
    rig = mount_mock()
    with mmap.mmap(rig.open("file", os.O_RDWR), 0) as mapping:
        mapping[:3] = b"new"
        rig.guest.exit()
        assert LOSS in rig.point.unmount(status=3).stderr


@pytest.mark.parametrize("ending", ["close", "force"])
def test_a_mapping_that_could_not_be_stored(mount_mock, ending):
    rig = mount_mock()
    rig.guest.lie(Gateway.lease, error=wire.Error.not_supported)
    rig.guest.lie(Gateway.write, error=wire.Error.no_space)
    with (rig.path / "file").open("r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with mapping:
        mapping[:3] = b"new"
        if ending == "close":
            mapping.close()
        assert LOSS in rig.point.unmount("--force", status=1).stderr
    assert rig.proxy.wait() == 1


HARM = {
    "removed": lambda path, other: path.unlink(),
    "replaced": lambda path, other: other.replace(path),
    "set aside": lambda path, other: run("cp", "--backup", other, path),
    "cut": lambda path, other: os.truncate(path, 4096),
    "overwritten": lambda path, other: run("cp", other, path),
}


@pytest.mark.parametrize("harm", HARM)
def test_an_image_that_is_taken_from_under_the_mount(mount, make_image, card, harm):
    mounted, other = mount(card), make_image(size=2 * MIB)
    (mounted.path / "new").write_bytes(DATA)
    HARM[harm](card.path, other.path)
    left = card.path.exists() and card.path.read_bytes()
    with suppress(OSError):
        (mounted.path / "later").write_bytes(DATA)
    told = mounted.unmount(status=1).stderr
    assert "the image" in told and LOSS in told
    assert left == (card.path.exists() and card.path.read_bytes())


def test_an_image_that_is_only_moved_or_touched(mount, card):
    mounted = mount(card)
    card.path = card.path.rename(card.path.with_name("moved.img"))
    run("touch", card)
    (mounted.path / "new").write_bytes(DATA)
    assert mounted.unmount().stderr == ""
    assert card.read("/new") == DATA


@pytest.mark.parametrize("what", ["data", "metadata"])
def test_a_full_host_disk(small_disk, mount, make_image, what):
    card = make_image({"/old": DATA}, size=16 * MIB)
    run("cp", "--sparse=always", card, small_disk)
    card.path = small_disk / card.path.name
    mounted = mount(card)
    for _ in range(3 if what == "data" else 0):
        with pytest.raises(OSError) as caught:
            (mounted.path / "big").write_bytes(DATA * 50)
        assert caught.value.errno == errno.ENOSPC
    if what == "metadata":
        assert outcome((small_disk / "filler").write_bytes, bytes(MIB)) == "ENOSPC"
        assert outcome(os.mkdir, mounted.path / "folder") == "ENOSPC"

    told = mounted.unmount(status=0 if what == "data" else 1).stderr
    assert told.count("the disk that holds the image is full") == 1
    assert card.read("/old") == DATA
    if what == "data":
        card.fsck()
