"""A mock guest that breaks a channel's rules, falls silent or ends, so that the mount is lost.

Calls must then fail in bounded time, and all that Rig.check_end asks must still hold.
"""

import os
import signal
import time

import pytest

from mount.mock import wire
from mount.mock.rig import CRASHED, fresh_size, outcome
from mount.mock.wire import Gateway


def assert_failed(rig, file, reason):
    """The guest is killed, nothing is served any more, and the mount can be removed."""
    assert outcome(os.pread, file, 10, 0) == "EIO"
    assert outcome(os.pwrite, file, b"too late", 0) == "EIO"
    assert outcome(fresh_size, file) == "EIO"
    assert outcome(os.listdir, rig.path) == "EIO"
    assert reason in rig.messages
    rig.unmount(CRASHED)


def leased_file(rig) -> int:
    file = rig.open("file")
    os.pwrite(file, os.pread(file, 10, 0), 0)
    return file


INDEX, TAG, ENDED = "a ring index is out of range", "a request that was not made", "has ended"


def answer_with(**fields):
    def act(guest):
        guest.lie(Gateway.volume, **fields)
        guest.answer_last()

    return act


def in_version_1(channel, act):
    return lambda guest: (guest.set_header(channel, "version", 1), act(guest))


BREACHES = {
    "more answers than requests": (lambda guest: guest.skip("gateway", 3), INDEX),
    "gateway index far ahead": (lambda guest: guest.skip("gateway", 2**63), INDEX),
    "gateway index going back": (lambda guest: guest.skip("gateway", -1), INDEX),
    "two disk requests at once": (lambda guest: guest.skip("disk", 2), INDEX),
    "disk index going back": (lambda guest: guest.skip("disk", -1), INDEX),
    "tag not in use": (answer_with(tag=wire.GATEWAY_DEPTH - 1), TAG),
    "tag beyond the ring": (answer_with(tag=wire.GATEWAY_DEPTH), TAG),
    "huge tag": (answer_with(tag=2**63), TAG),
    "repeated tag": (lambda guest: guest.answer_first_twice(), TAG),
    "gateway version": (in_version_1("gateway", answer_with()), "another version"),
    "disk version": (in_version_1("disk", lambda guest: guest.skip("disk", 1)), "another version"),
    "exit": (lambda guest: guest.exit(), ENDED),
    "closed console": (lambda guest: guest.close_console(), ENDED),
    "clean end unasked": (lambda guest: guest.say(b"\x10x\x00\x01"), ENDED),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_breach_ends_the_guest(mount_mock, breach):
    act, reason = BREACHES[breach]
    rig = mount_mock()
    file = leased_file(rig)
    rig.guest.hold(Gateway.volume)
    calls = [rig.programs.submit(outcome, os.statvfs, rig.path) for _ in range(2)]
    rig.await_held(2)
    act(rig.guest)
    outcomes = sorted(call.result() for call in calls)
    assert outcomes == ["EIO", "ok" if breach == "repeated tag" else "EIO"]
    assert_failed(rig, file, reason)


@pytest.mark.parametrize("cover", ["none", "noise", "other answers"])
def test_unanswered_call_fails_within_the_patience(mount_mock, cover):
    rig = mount_mock(patience=1)
    file = leased_file(rig)
    if cover == "noise":
        rig.guest.keep_making_noise()
    rig.guest.hold(Gateway.flush)
    start = time.monotonic()
    call = rig.programs.submit(outcome, os.fsync, file)
    while not call.done():
        assert time.monotonic() - start < 10
        if cover == "other answers":
            outcome(os.statvfs, rig.path)
        time.sleep(0.05)
    assert call.result() == "EIO"
    assert time.monotonic() - start >= 1
    assert_failed(rig, file, "has not answered for 1 s")


def test_disk_requests_buy_time_but_not_for_ever(mount_mock):
    rig = mount_mock(patience=1)
    rig.guest.keep_disk_busy()
    rig.guest.hold(Gateway.volume)
    call = rig.programs.submit(os.statvfs, rig.path)
    time.sleep(1.5)
    rig.guest.release()
    call.result()
    rig.unmount()

    rig = mount_mock(patience=0.1, before_boot=[("keep_disk_busy",), ("hold", Gateway.volume)])
    assert outcome(os.statvfs, rig.path) == "EIO"
    assert "has not answered" in rig.messages
    rig.unmount(CRASHED)


def test_guest_that_will_not_stop(mount_mock):
    rig = mount_mock(patience=0.2, before_boot=[("hold", Gateway.stop)])
    rig.proxy.send_signal(signal.SIGTERM)
    rig.check_end(CRASHED)
    assert "has not answered" in rig.messages


def test_guest_that_never_starts(start_mock):
    rig = start_mock(before_boot=[("hold", Gateway.status)])
    rig.await_held(1)
    rig.proxy.send_signal(signal.SIGINT)
    rig.check_end(CRASHED)


def test_root_that_is_a_file(start_mock):
    rig = start_mock(before_boot=[("hold", Gateway.status)])
    rig.guest.lie(Gateway.status, kind=wire.FILE)
    rig.guest.release()
    rig.check_end(1)
    assert "cannot read a directory at the top of the stack" in rig.messages


def test_a_failed_flush_is_no_reason_to_unmount_a_busy_mount(mount_mock):
    """After a restart that lost changes, one fsync fails, and it must be a program's own."""
    rig = mount_mock()
    file = rig.open("file")
    with rig.lying(Gateway.flush, error=wire.Error.input_output):
        assert outcome(os.fsync, file) == "EIO"
        assert "is busy" in rig.point.unmount(status=1).stderr
    rig.unmount()
