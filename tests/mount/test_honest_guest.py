"""What passes between the proxy and its guest, which only a mock in the guest's place can see."""

import contextlib
import mmap
import os
import signal
import time
from concurrent.futures import wait
from pathlib import Path

from mount.mock import tree, wire
from mount.mock.rig import fresh_size, wait_until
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
    rig.guest.lie(Gateway.lease, value=lease)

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
    rig.guest.lie(Gateway.lease, value=lease)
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
    gateway = wire.side_bytes(wire.GATEWAY_DEPTH, wire.GATEWAY_BUFFER)
    disk = wire.side_bytes(1, wire.DISK_BUFFER)
    slots = len(bytes(wire.Slot())) << wire.SLOT_BITS
    assert mappings == {
        (wire.GATEWAY_OFFSET, gateway, "rw-s"),
        (wire.GATEWAY_OFFSET + gateway, gateway + slots, "r--s"),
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
