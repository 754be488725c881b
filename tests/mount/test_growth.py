"""The proxy appends in the image by itself, and nothing but speed shows it."""

import ctypes
import errno
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import pytest

from mount.mock import tree, wire
from mount.mock.rig import fresh_size, outcome
from mount.mock.wire import Disk, Gateway
from mount.served import LONG, checked, forget
from support import MIB

CLUSTER = 2048


def appending(path):
    return path.open("ab", buffering=0)


def check_against_a_model(top, draw):
    path, model = top / "log", bytearray()
    with ExitStack() as files:
        writers = [files.enter_context(appending(path)) for _ in range(2)]
        free = os.statvfs(top).f_bfree

        def cut(size):
            os.truncate(path, size) if size else path.write_bytes(b"")
            model[:] = model[:size].ljust(size, b"\0")

        def overwrite():
            with path.open("r+b") as file:
                at = file.seek(draw.randrange(len(model) + 100))
                file.write(b"over")
            model[:] = model.ljust(at, b"\0")
            model[at : at + 4] = b"over"

        def read():
            forget(path)
            assert path.read_bytes() == model

        def measure():
            assert fresh_size(writers[0].fileno()) == len(model)

        def list_folder():
            assert [entry.stat().st_size for entry in os.scandir(top)] == [len(model)]

        def count_space():
            assert os.statvfs(top).f_bfree == free - -(-len(model) // CLUSTER)

        steps = [lambda: cut(0), lambda: cut(draw.randrange(len(model) + 100)), overwrite, read]
        steps += [measure, list_folder, count_space, lambda: os.fsync(writers[1].fileno())]
        for _ in range(2000 if LONG else 60):
            for _ in range(draw.randrange(4, 12)):
                model += (data := draw.randbytes(draw.choice([1, 64, 3000, 3000, 70_000])))
                assert draw.choice(writers).write(data) == len(data)
            draw.choice(steps)()
        model += b"last" * 40
        for _ in range(40):
            writers[0].write(b"last")
        os.utime(path, (0, 1_700_000_000))
    assert path.stat().st_mtime == 1_700_000_000
    return model


def check_the_volume_fills_exactly(top):
    """One file's reserve is no reason to refuse another."""
    free = os.statvfs(top).f_bfree * CLUSTER
    with appending(top / "one") as one, appending(top / "other") as other:
        written = sum(one.write(bytes(CLUSTER)) for _ in range(5))
        with pytest.raises(OSError) as caught:
            while True:
                written += other.write(bytes(50_000))
        assert (caught.value.errno, written) == (errno.ENOSPC, free)
    (top / "one").unlink()
    (top / "other").unlink()


def test_nobody_can_tell(mount, make_image):
    card = make_image(size=16 * MIB, mkfs=("-s", "4"))
    with checked(mount, card) as top:
        check_the_volume_fills_exactly(top)
        model = check_against_a_model(top, random.Random(1))
    assert card.tree() == {"log": model}


def append_while_the_vm_stands(mounted, file, pool) -> bool:
    """It may just have ended the reserve, as it does every second."""
    for _ in range(40):
        file.write(b"new" * 100)
    mounted.qemu.send(signal.SIGSTOP)
    write = pool.submit(file.write, b"new" * 5000)
    if not (is_done := bool(wait([write], timeout=1).done)):
        mounted.qemu.send(signal.SIGCONT)
    assert write.result() == 15_000
    return is_done


def test_a_kill_shows_nothing_of_what_the_reserve_held(mount, make_image):
    card = make_image({"/secret": b"OLD" * MIB}, size=4 * MIB)
    card.mtools("mdel", "::/secret")
    mounted = mount(card)
    file = appending(mounted.path / "log")
    file.write(b"new")
    os.fsync(file.fileno())
    with ThreadPoolExecutor(1) as pool:
        assert any(append_while_the_vm_stands(mounted, file, pool) for _ in range(10))
    mounted.qemu.send(signal.SIGKILL)
    assert outcome(os.statvfs, mounted.path) == "EIO"  # so the proxy knows
    with pytest.raises(OSError):
        file.close()
    assert "may be lost" in mounted.unmount(status=3).stderr

    with checked(mount, card) as top:
        left = (top / "log").read_bytes()
    assert left and left == b"new" * (len(left) // 3)


def grow(rig, name, writes):
    file, old = rig.open(name, os.O_WRONLY | os.O_TRUNC), rig.contents(name)
    rig.guest.seen()
    for number in range(writes):
        assert os.write(file, old[number * 100 :][:100][::-1]) == 100
        rig.expect_write(name, number * 100, old[number * 100 :][:100][::-1])
    return file


def test_appends_need_no_request_and_outlast_restarts_below_the_format(mount_mock):
    rig = mount_mock()
    file = grow(rig, "file", 60)
    assert rig.guest.seen() == ["write", "write", "reserve"]
    rig.guest.ask_disk(Disk.revoke, lease=1)  # as after the death of `partition`
    assert fresh_size(file) == 6000
    file = grow(rig, "other", 60)
    rig.guest.ask_disk(Disk.attach)
    assert fresh_size(file) == 6000
    rig.unmount()


def list_some(folder: int) -> int:
    """Into so small a buffer that Linux takes the guest's one answer in several parts."""
    return ctypes.CDLL(None).getdents64(folder, ctypes.create_string_buffer(4096), 4096)


def test_a_listing_that_an_append_overtakes_does_not_move_the_end_back(mount_mock):
    rig = mount_mock()
    folder = rig.open("many", os.O_RDONLY)
    appender = rig.open("many/39", os.O_WRONLY | os.O_APPEND)
    file = grow(rig, "many/39", 10)
    rig.guest.hold(Gateway.list)
    first_part = rig.programs.submit(list_some, folder)
    rig.await_held(1)
    rig.guest.answer_last_late()
    os.write(file, b"first")
    rig.guest.release()
    assert first_part.result() > 0 and list_some(folder) > 0
    os.write(appender, b"second")
    rig.expect_write("many/39", 1000, b"firstsecond")
    rig.unmount()


def test_a_reserve_that_does_not_fit_is_not_used_nor_asked_for_at_once_again(mount_mock):
    """Each is on bytes of no file, so to use it would be to write the wrong ones."""
    rig = mount_mock()
    decoy = (0, tree.FILE_BYTES)
    stopped = rig.grant(decoy, offset=200)[1]
    assert rig.guest.ask_disk(Disk.measure, lease=stopped, stops=1) == (0, 200)
    useless = [0, stopped, rig.grant(decoy, offset=200, rights=wire.READ)[1]]
    useless += [rig.grant(decoy, offset=start)[1] for start in (199, 201)]
    for lease in [*useless, rig.grant((0, 99), offset=200)[1]]:
        with rig.lying(Gateway.reserve, number=lease):
            grow(rig, "file", 10)
        assert rig.guest.seen() == ["write", "write", "reserve"] + ["write"] * 8, lease
    rig.unmount()
