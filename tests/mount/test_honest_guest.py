"""What passes between the proxy and its guest, which only a mock in the guest's place can see."""

import contextlib
import mmap
import os
import signal
import time
from concurrent.futures import wait
from pathlib import Path

import pytest

from mount.mock import tree, wire
from mount.mock.rig import fresh_size, outcome, wait_until
from mount.mock.tree import FILE_BYTES, PIECE
from mount.mock.wire import Disk, Error, Gateway


def test_many_requests_in_flight_are_answered_in_reverse(mount_mock):
    rig = mount_mock()
    rig.guest.lie(Gateway.lease, error=Error.not_supported)
    names = tree.FILES[: wire.GATEWAY_DEPTH + 4]
    files = [rig.open(name) for name in names]
    rig.guest.hold(Gateway.read)
    reads = []
    for file in files:
        reads.append(rig.programs.submit(os.pread, file, FILE_BYTES, 0))
        rig.await_held(min(len(reads), wire.GATEWAY_DEPTH))
    assert sorted(rig.guest.held()) == list(range(wire.GATEWAY_DEPTH))

    rig.guest.answer_last()
    reads[wire.GATEWAY_DEPTH - 1].result()
    assert sum(read.done() for read in reads) == 1
    rig.guest.release()
    assert [read.result() for read in reads] == [rig.contents(name) for name in names]
    rig.unmount()


def test_a_rename_holds_up_only_calls_on_its_own_names(mount_mock):
    rig = mount_mock()
    moving, other = rig.open("folder/inner", os.O_PATH), rig.open("file")
    rig.guest.hold(Gateway.rename)
    rename = rig.programs.submit(os.rename, rig.path / "folder/inner", rig.path / "folder/new")
    rig.await_held(1)
    reopening = rig.programs.submit(rig.open, f"/proc/self/fd/{moving}")

    assert os.pread(other, 10, 0) == rig.contents("file")[:10]
    assert os.pread(rig.open("many/7"), 10, 0) == rig.contents("many/7")[:10]
    (rig.path / "many/made").mkdir()
    assert not wait([rename, reopening], timeout=0.1).done
    rig.guest.release()
    assert os.pread(reopening.result(), 10, 0) == rig.contents("folder/inner")[:10]
    rename.result()  # Until it has returned, the mount is busy.
    rig.unmount()


def test_no_call_is_given_old_attributes_while_another_waits_for_new_ones(mount_mock):
    rig = mount_mock()
    folder = rig.open("folder", os.O_PATH)
    os.mkdir("made", dir_fd=folder)
    rig.guest.hold(Gateway.status)
    calls = []
    for count in 1, 2:
        calls.append(rig.programs.submit(os.fstat, folder))
        wait_until(lambda count=count: calls[-1].done() or len(rig.guest.held()) == count)
    answered = [call.done() for call in calls]
    rig.guest.release()
    assert answered == [False, False]
    wait(calls)
    rig.unmount()


def test_the_guest_holds_few_handles_however_deep_the_tree(mount_mock):
    rig = mount_mock()
    folders = [rig.open(".", os.O_PATH)]
    for _ in range(200):
        os.mkdir("d" * 50, dir_fd=folders[-1])
        folders.append(rig.open(f"/proc/self/fd/{folders[-1]}/{'d' * 50}", os.O_PATH))
    for folder in [*folders[:70], folders[-1]]:  # The last has to be reached from far above.
        os.mkdir("again", dir_fd=folder)
    assert [os.stat("AGAIN", dir_fd=folders[at]).st_nlink for at in (69, -1)] == [1, 1]
    assert outcome(os.stat, "again", dir_fd=folders[-2]) == "ENOENT"
    os.statvfs(rig.path)  # behind any close
    assert rig.guest.unclosed() <= 64
    rig.unmount()


def test_the_guest_holds_handles_in_few_branches(mount_mock):
    """A handle keeps all the directories above it in the guest's memory, however large they are."""
    rig = mount_mock()
    for number in range(20):
        (rig.path / f"{number}/inner/last").mkdir(parents=True)
    os.statvfs(rig.path)  # behind any close
    assert rig.guest.unclosed() == 20 + 4
    rig.unmount()


@pytest.mark.parametrize("features", [0, wire.idl.volume_has_extended_attributes])
def test_a_write_or_a_lookup_is_one_request(mount_mock, features):
    """Linux wants to know a file's "security.capability" before each write. A new one has none."""
    rig = mount_mock(before_boot=[("declare", features)])
    file = rig.open("folder/new", os.O_WRONLY | os.O_CREAT)
    rig.guest.seen()
    for _ in range(2):
        os.write(file, b"more")
    assert rig.guest.seen() == ["write"] * 2
    assert not (rig.path / "folder/absent").exists()
    assert rig.guest.seen() in (["lookup"], ["lookup", "filter"])  # Nobody waits for that.
    start = tree.place_of(len(tree.FILES + tree.FOLDERS), 0)
    rig.expected[start : start + 8] = b"more" * 2
    rig.unmount()


def test_bytes_that_have_no_lease_are_asked_about_once(mount_mock):
    """They stand for a hole, or for a range that a format keeps to itself."""
    rig = mount_mock()
    file = rig.open("file")
    rig.guest.seen()
    with rig.lying(Gateway.lease, number=0, unleased=wire.extents((0, PIECE))):
        assert os.pread(file, 10, 0) + os.pread(file, 10, 10) == rig.contents("file")[:20]
    assert rig.guest.seen() == ["lease", "read", "read"]
    assert os.pread(file, 10, PIECE) == rig.contents("file")[PIECE:][:10]
    assert rig.guest.seen() == ["lease"]
    rig.unmount()


def test_a_writer_asks_for_a_lease_again_since_it_may_have_filled_the_hole(mount_mock):
    rig = mount_mock()
    file = rig.open("file", os.O_RDWR)
    same = rig.contents("file")[:10]
    with rig.lying(Gateway.lease, number=0, unleased=wire.extents((0, PIECE))):
        os.pwrite(file, same, 0)
    rig.guest.seen()
    for _ in range(40):
        os.pwrite(file, same, 0)
    assert [each for each in rig.guest.seen() if each in ("write", "lease")] == (
        ["write"] * 31 + ["lease"]
    )
    rig.unmount()


def test_attributes_and_leased_bytes_need_no_request(mount_mock):
    rig = mount_mock()
    file = rig.open("file")
    rig.guest.seen()
    assert fresh_size(file) == FILE_BYTES
    assert rig.guest.seen() == []

    old, new = rig.contents("file"), b"across the two pieces"
    for expected in (["lease", "lease"], []):
        assert os.pread(file, FILE_BYTES, 0) == rig.contents("file")
        assert os.pwrite(file, new, PIECE - 10) == len(new)
        rig.expect_write("file", PIECE - 10, new)
        assert [name for name in rig.guest.seen() if name != "status"] == expected
    assert rig.guest.disk_requests() == 2  # the grants
    assert not rig.guest.rings_hold(old[:32]) and not rig.guest.rings_hold(new[:10])

    rig.guest.lie(Gateway.lease, error=Error.not_supported)
    rig.guest.ask_disk(Disk.attach)
    os.pread(file, FILE_BYTES, 0)
    assert rig.guest.rings_hold(old[:32])
    rig.unmount()


def test_revocation_passes_held_requests_and_reports_a_write_once(mount_mock):
    rig = mount_mock()
    file = rig.open("file")
    lease = rig.grant(*tree.pieces(tree.identity_of("file"), 0, FILE_BYTES))[1]
    rig.guest.lie(Gateway.lease, number=lease)

    def written(operation=Disk.collect):
        return rig.guest.ask_disk(operation, lease=lease)[1]

    os.pread(file, 10, 0)
    assert written() == 0
    os.pwrite(file, b"first", 0)
    assert [written(), written()] == [1, 0]
    os.pwrite(file, b"second", 0)

    rig.guest.hold(Gateway.volume)
    calls = [rig.programs.submit(os.statvfs, rig.path) for _ in range(wire.GATEWAY_DEPTH + 1)]
    rig.await_held(wire.GATEWAY_DEPTH)
    assert [written(Disk.revoke), written(Disk.revoke), written()] == [1, 0, 0]
    assert not any(call.done() for call in calls)
    rig.guest.release()

    rig.guest.seen()
    os.pwrite(file, b"third!", 0)
    assert "write" in rig.guest.seen()
    rig.expect_write("file", 0, b"third!")
    for call in calls:
        call.result()
    rig.unmount()


def test_a_revocation_waits_for_a_read_in_flight(mount, make_image, mount_mock):
    device = mount(make_image())  # It stands for a slow one while its proxy is stopped.
    rig = mount_mock(image=device.path / "image")
    file = rig.open("file")
    lease = rig.grant(*tree.pieces(tree.identity_of("file"), 0, FILE_BYTES))[1]
    rig.guest.lie(Gateway.lease, number=lease)
    with rig.image.open("rb") as image:
        os.posix_fadvise(image.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    device.proxy.send(signal.SIGSTOP)
    try:
        read = rig.programs.submit(os.pread, file, FILE_BYTES, 0)
        wait_until(lambda: "lease" in rig.guest.seen())
        os.statvfs(rig.path)  # By its answer, the proxy has taken the one before.
        revocation = rig.programs.submit(rig.guest.ask_disk, Disk.revoke, lease=lease)
        assert not wait([read, revocation], timeout=0.3).done
    finally:
        device.proxy.send(signal.SIGCONT)
    assert (read.result(), revocation.result()) == (rig.contents("file"), (0, 0))
    rig.unmount()


def test_what_each_side_can_reach(mount_mock):
    rig = mount_mock()
    assert str(rig.image) not in rig.guest.open_files()

    mappings = set()
    for line in Path(f"/proc/{rig.proxy.pid}/maps").read_text().splitlines():
        if "memfd:mock-guest" in line:
            addresses, access, offset, *_ = line.split()
            start, end = (int(address, 16) for address in addresses.split("-"))
            mappings.add((int(offset, 16), end - start, access))
    asking, answering = (
        wire.side_bytes(message, wire.GATEWAY_DEPTH, wire.GATEWAY_BUFFER)
        for message in (wire.Request, wire.Reply)
    )
    disk = wire.side_bytes(wire.DiskRequest, 1, wire.DISK_BUFFER)
    slots = len(bytes(wire.Slot())) * wire.idl.gateway_slots
    assert mappings == {
        (wire.GATEWAY_OFFSET, asking, "rw-s"),
        (wire.GATEWAY_OFFSET + asking, answering + slots, "r--s"),
        (wire.DISK_OFFSET, disk, "rw-s"),
        (wire.DISK_OFFSET + disk, disk, "r--s"),
    }
    rig.unmount()


def test_sigterm_waits_for_mapped_pages_however_slow_the_guest(mount_mock):
    """The kernel sends only so many writes at once, and syncfs doesn't wait for the others."""
    rig = mount_mock()
    rig.guest.lie(Gateway.lease, error=Error.not_supported)
    with contextlib.ExitStack() as mappings:
        for name in tree.FILES[: wire.GATEWAY_DEPTH + 4]:
            mappings.enter_context(mmap.mmap(rig.open(name, os.O_RDWR), 0))[:3] = b"new"
            rig.expect_write(name, 0, b"new")
        rig.guest.hold(Gateway.write)
        rig.proxy.send_signal(signal.SIGTERM)
        rig.await_held(1)
        time.sleep(1.2)
        rig.guest.release()
        rig.check_end(0)
