"""What the proxy and Linux keep of names and bytes spares round trips, and is never stale."""

import os
import stat

from mount.mock import wire
from mount.mock.rig import outcome
from mount.mock.wire import Gateway
from mount.served import checked
from support import MIB


def requests_for(rig, call, *arguments):
    os.statvfs(rig.path)  # behind all that nobody waits for
    rig.guest.seen()
    outcome(call, *arguments)
    os.statvfs(rig.path)
    return [name for name in rig.guest.seen() if name not in ("volume", "status")]


def test_a_filter_answers_for_absent_names(mount_mock):
    rig = mount_mock()
    rig.guest.lie(Gateway.filter, error=0, filter=wire.words(0))
    asked = [requests_for(rig, os.stat, rig.path / f"absent{number}") for number in range(12)]
    assert asked[:2] == [["lookup"], ["lookup", "filter"]]
    assert [] in asked[2:]  # A filter lasts only for a second.
    (rig.path / "made").mkdir()
    assert (rig.path / "MADE").is_dir()
    assert requests_for(rig, os.stat, rig.path / "trailing.")[0] == "lookup"
    rig.guest.exit()
    assert outcome(os.statvfs, rig.path) == outcome(os.stat, rig.path / "absent") == "EIO"
    rig.unmount(3)


def test_linux_keeps_absent_names_where_each_has_one_spelling(mount_mock):
    rig = mount_mock(before_boot=[("declare", 0)], read_only=os.getuid() != 0)
    assert [] in [requests_for(rig, os.stat, rig.path / "absent.") for _ in range(10)]
    rig.unmount()


def test_an_open_brings_a_small_files_bytes(mount_mock):
    rig = mount_mock()
    (rig.path / "file").stat()
    assert requests_for(rig, (rig.path / "file").read_bytes) == ["open", "read"]
    assert requests_for(rig, (rig.path / "file").read_bytes) == ["open"]

    reader = rig.open("other", os.O_RDONLY)
    os.pwrite(rig.open("other"), b"later", 10)
    rig.expect_write("other", 10, b"later")
    assert os.read(reader, 100) == rig.contents("other")[:100]
    rig.unmount()


def check_new_names_are_found_in_every_spelling(top):
    for number in range(5):
        for miss in range(4):
            assert not (top / f"absent {miss}").exists()
        (top / f"{number} long name.txt").touch()
        assert (top / f"{number}LONGN~1.TXT").exists()
        (top / f"{number}LONGN~1.TXT").rename(top / f"Moved {number}")
        assert (top / f"MOVED {number}").exists()
        (top / f"dotted {number}.").mkdir()
        assert (top / f"dotted {number}").is_dir()
    assert (top / "OLDLON~1").exists() and (top / "OLD LONG NAME").exists()


def check_a_removed_file_takes_new_attributes(top):
    (top / "gone").write_text("still here")
    with (top / "gone").open() as file:
        (top / "gone").unlink()
        os.fchmod(file.fileno(), 0o400)
        os.utime(file.fileno(), (5, 7))
        status = os.fstat(file.fileno())
        assert (stat.S_IMODE(status.st_mode), status.st_mtime, status.st_nlink) == (0o400, 7, 0)
        assert file.read() == "still here"


def test_names_on_fat(mount, make_image):
    with checked(mount, make_image({"/old long name": b""}, size=2 * MIB)) as top:
        check_new_names_are_found_in_every_spelling(top)
        check_a_removed_file_takes_new_attributes(top)
