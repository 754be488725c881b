"""The proxy trusts nothing from its guest. Here the guest is a mock that lies.

Rig.unmount checks what must hold after any lie: the mount goes, the sanitizers are silent, and the
image has its size and every byte that the test didn't expect to be written. The mount outlives
these lies; test_failing_guest.py has those that end it.

BAKLAVA_LIES_SECONDS and BAKLAVA_LIES_SEED lengthen and vary the random test.
"""

import contextlib
import itertools
import os
import random
import time

from mount.mock import tree, wire
from mount.mock.rig import fresh_size, outcome
from mount.mock.tree import FILE_BYTES, IMAGE_BYTES
from mount.mock.wire import LAST_WORD, MAX_OFFSET, Disk, Error, Gateway, idl

SECONDS = int(os.environ.get("BAKLAVA_LIES_SECONDS", "0"))
SEED = int(os.environ.get("BAKLAVA_LIES_SEED", "1"))

IMPOSSIBLE_NAMES = [b"", b".", b"..", b"/", b"a/b", b"../../a", b"\0", b"a\0b", b"n" * 1025]
IMPOSSIBLE_ATTRIBUTES = [
    {"kind": idl.kind_block_device + 1},
    {"kind": 2**16 + wire.FILE},
    {"mode": 0o100644},
    {"size": MAX_OFFSET},
    {"size": LAST_WORD},
    {"allocated": LAST_WORD},
]
A_FILE = wire.Attributes(kind=wire.FILE)


def test_disk_requests(mount_mock):
    rig = mount_mock()
    ask = rig.guest.ask_disk
    assert ask(Disk.attach) == (0, IMAGE_BYTES)

    outside = [
        (IMAGE_BYTES, 1),
        (IMAGE_BYTES - 511, 512),
        (IMAGE_BYTES + 1, 0),
        (2**32, 512),
        (2**63, 512),
        (LAST_WORD, 2),
        (512, LAST_WORD - 511),
        (0, IMAGE_BYTES + 1),
    ]
    for offset, length in [*outside, (0, wire.DISK_BUFFER + 1)]:
        assert ask(Disk.read, offset=offset, length=length) == (Error.out_of_range, 0)
        error = Error.bad_message if length > wire.DISK_BUFFER else Error.out_of_range
        assert ask(Disk.write, offset=offset, data_count=length) == (error, 0)
    for extent in outside:
        assert rig.grant(extent) == (Error.out_of_range, 0), extent
        assert rig.grant((0, 512), extent) == (Error.out_of_range, 0), extent
    assert "bytes outside the image" in rig.messages
    assert "extents outside the image" in rig.messages

    assert rig.grant() == rig.grant((0, 512), (512, 0)) == (Error.invalid_argument, 0)
    for start in (MAX_OFFSET - 511, MAX_OFFSET, LAST_WORD):
        assert rig.grant((0, 512), offset=start) == (Error.invalid_argument, 0)
    for count in (wire.DISK_BUFFER // 16 + 1, 2**60, LAST_WORD):
        assert rig.grant((0, 512), extents_count=count) == (Error.bad_message, 0)
    for operation in (0, 9, 2**32 + Disk.write, LAST_WORD):
        assert ask(operation, length=512) == (Error.bad_message, 0)
    for operation, lease in itertools.product(
        (Disk.collect, Disk.revoke, Disk.measure), (0, 7, LAST_WORD)
    ):
        assert ask(operation, lease=lease) == (0, 0)

    # The limits are exact.
    last = IMAGE_BYTES - wire.DISK_BUFFER
    assert ask(Disk.read, offset=last, length=wire.DISK_BUFFER) == (0, rig.expected[last:])
    assert ask(Disk.write, offset=IMAGE_BYTES - 3, data=b"end") == (0, 0)
    rig.expected[-3:] = b"end"
    assert rig.grant((0, IMAGE_BYTES))[0] == 0
    rig.unmount()


def test_more_leases_than_the_proxy_remembers(mount_mock):
    rig = mount_mock()
    file = rig.open("file")
    for count, most in ((wire.DISK_BUFFER // 16, 32), (2048, 16), (128, 16), (1, 16)):
        extents = wire.extents((0, 1)) * count
        granted = [rig.grant(extents=extents) for _ in range(most + 1)]
        assert granted[-1] == (Error.no_memory, 0)

    rig.guest.seen()
    assert os.pread(file, FILE_BYTES, 0) == rig.contents("file")
    assert rig.guest.seen() == ["lease", "read"]
    rig.guest.ask_disk(Disk.revoke, lease=1)
    assert os.pread(file, FILE_BYTES, 0) == rig.contents("file")
    assert rig.guest.seen() == ["lease"]
    rig.unmount()


def test_leases_that_do_not_allow_it_are_not_used(mount_mock):
    """Each is on bytes of no file, so to use it would be to read or write the wrong ones."""
    rig = mount_mock()
    decoy = (0, FILE_BYTES)
    before_attach = rig.grant(decoy)[1]
    rig.guest.ask_disk(Disk.attach)
    revoked = rig.grant(decoy)[1]
    rig.guest.ask_disk(Disk.revoke, lease=revoked)
    useless = [0, 1000, LAST_WORD, before_attach, revoked]
    useless += [rig.grant(decoy, rights=0)[1], rig.grant(decoy, offset=101)[1]]
    useless += [rig.grant((0, 109))[1]]

    for lease in [*useless, rig.grant(decoy, rights=wire.WRITE)[1]]:
        with rig.lying(Gateway.lease, number=lease):
            assert os.pread(rig.open("file"), 10, 100) == rig.contents("file")[100:110], lease
    for lease in [*useless, rig.grant(decoy, rights=wire.READ)[1]]:
        with rig.lying(Gateway.lease, number=lease):
            data = b"%10d" % (lease % 9999)
            assert os.pwrite(rig.open("file"), data, 100) == 10
            rig.expect_write("file", 100, data)
            assert rig.image.read_bytes() == rig.expected, lease
    rig.unmount()


def test_read_only_image(mount_mock):
    rig = mount_mock(read_only=True)
    for rights in (wire.WRITE, wire.READ | wire.WRITE, LAST_WORD):
        assert rig.grant((0, 512), rights=rights) == (Error.read_only, 0)
    assert rig.guest.ask_disk(Disk.write, data=bytes(512)) == (Error.input_output, 0)
    assert "cannot write the image: Read-only file system" in rig.messages
    assert outcome(rig.open, "file") == "EROFS"
    assert os.pread(rig.open("file", os.O_RDONLY), FILE_BYTES, 0) == rig.contents("file")
    rig.unmount()


def test_names_and_listings(mount_mock):
    rig = mount_mock()
    for name in [*IMPOSSIBLE_NAMES, b"n" * wire.GATEWAY_BUFFER]:
        with rig.lying(Gateway.lookup, canonical=name):
            assert outcome(os.stat, rig.path / "FILE") == "EIO", name[:20]
            assert outcome(os.mkdir, rig.path / "new") == "EIO", name[:20]
    assert "the guest gave an impossible name" in rig.messages

    good = wire.entry(A_FILE, 1)
    absurd = [wire.Attributes(**{"kind": wire.FILE} | lie) for lie in IMPOSSIBLE_ATTRIBUTES]
    listings = [
        *({"found": wire.entry(A_FILE, len(name)), "names": name} for name in IMPOSSIBLE_NAMES),
        *(
            {"found": good + wire.entry(A_FILE, len(name)), "names": b"a" + name}
            for name in IMPOSSIBLE_NAMES
        ),
        *({"found": wire.entry(A_FILE, length)} for length in (2, 2**32 + 1, LAST_WORD)),
        *({"found_count": count} for count in (2, 129, 1 << 20, 2**60, 2**60 + 1, LAST_WORD)),
        *({"names_count": count} for count in (0, idl.max_entry_names + 1, LAST_WORD)),
        *({"found": wire.entry(attributes, 1)} for attributes in [*absurd, wire.Attributes()]),
        {"found": good + good},
    ]
    for lie in listings:
        rig.guest.lie(Gateway.list, found=b"", names=b"z" * wire.GATEWAY_BUFFER)  # names beyond
        outcome(os.listdir, rig.path)
        lie = {"found": good, "names": b"a"} | lie
        with rig.lying(Gateway.list, **lie), os.scandir(rig.path) as entries:
            assert outcome(next, entries) == "EIO", lie
    assert "the guest gave an impossible directory listing" in rig.messages

    longest = {"found": wire.entry(A_FILE, 1024), "names": b"n" * 1024}
    with rig.lying(Gateway.list, **longest), os.scandir(rig.path) as entries:
        assert next(entries).name == "n" * 1024
    assert sorted(path.name for path in rig.path.iterdir()) == ["file", "folder", "many", "other"]
    rig.unmount()


def test_rename_that_would_put_a_directory_inside_itself(mount_mock):
    rig = mount_mock()
    folder = rig.open("folder", os.O_RDONLY)
    # The kernel refuses any cycle that it sees, but it takes this for another directory.
    stand_in = rig.open("FOLDER", os.O_PATH)
    os.rename(rig.path / "folder", "moved", dst_dir_fd=stand_in)
    assert outcome(os.stat, "inner", dir_fd=folder) == "ESTALE"
    rig.unmount()


def test_attributes_counts_and_errors(mount_mock):
    rig = mount_mock()
    file = rig.open("file")
    rig.guest.lie(Gateway.lease, error=Error.not_supported)

    for lie in IMPOSSIBLE_ATTRIBUTES:
        with rig.lying(Gateway.lookup, **lie):
            assert outcome(os.stat, rig.path / "OTHER") == "EIO", lie
    for lie in [*IMPOSSIBLE_ATTRIBUTES, {"kind": wire.DIRECTORY}, {"kind": wire.ABSENT}]:
        for operation, *call in [
            (Gateway.status, fresh_size, file),
            (Gateway.open, rig.open, "file"),
            (Gateway.change, os.utime, file),
            (Gateway.write, os.pwrite, file, rig.contents("file")[:10], 0),
        ]:
            rig.guest.set_slot(tree.identity_of("file"))
            with rig.lying(operation, **lie):
                assert outcome(*call) == "EIO", (operation, lie)
    with rig.lying(Gateway.change, modified=2**63, accessed=2**63 - 1, size=MAX_OFFSET - 1):
        os.utime(file)
        assert os.fstat(file).st_size in (MAX_OFFSET - 1, FILE_BYTES)  # a slot has the truth

    for length in (11, wire.GATEWAY_BUFFER, wire.GATEWAY_BUFFER + 1, LAST_WORD):
        with rig.lying(Gateway.read, data_count=length):
            assert outcome(os.pread, file, 10, 0) == "EIO"
    for count in (11, 2**32 + 10, LAST_WORD):
        with rig.lying(Gateway.write, count=count):
            assert outcome(os.pwrite, file, rig.contents("file")[:10], 0) == "EIO"

    for figures in [
        wire.volume(block_size=0),
        wire.volume(block_size=2**32),
        wire.volume(blocks=2**55),
        wire.volume(blocks=99, free_blocks=100),
    ]:
        with rig.lying(Gateway.volume, figures=figures):
            assert outcome(os.statvfs, rig.path) == "EIO", figures
    with rig.lying(Gateway.volume, figures=wire.volume(max_name=LAST_WORD)):
        assert os.statvfs(rig.path).f_namemax == 255

    for number in (100, 256 + Error.not_found, 2**32, 2**32 + Error.not_found, LAST_WORD):
        with rig.lying(Gateway.flush, error=number):
            assert outcome(os.fsync, file) == "EIO", number
    with rig.lying(Gateway.flush, error=Error.no_space):
        assert outcome(os.fsync, file) == "ENOSPC"

    assert os.pread(file, FILE_BYTES, 0) == rig.contents("file")
    rig.unmount()


def test_new_file_of_the_wrong_kind_is_refused_and_closed(mount_mock):
    rig = mount_mock()
    for kind in (wire.ABSENT, wire.FILE):
        with rig.lying(Gateway.make_directory, kind=kind):
            assert outcome(os.mkdir, rig.path / f"folder{kind}") == "EIO"
    for kind in (wire.ABSENT, wire.DIRECTORY):
        with rig.lying(Gateway.open, kind=kind):
            assert outcome(rig.open, f"created{kind}", os.O_CREAT) == "EIO"
            assert outcome(os.mknod, rig.path / f"made{kind}") == "EIO"
    os.statvfs(rig.path)  # behind any close
    assert rig.guest.unclosed() == 0
    rig.unmount()


def test_links_extended_attributes_and_holes(mount_mock):
    features = idl.volume_has_extended_attributes | idl.volume_has_holes
    rig = mount_mock(before_boot=[("declare", features)], predictable=0)
    file, link = rig.open("file"), rig.path / "link"
    link.symlink_to("file")
    for lie in [
        *({"target": target} for target in (b"", b"a\0b", b"n" * 4096)),
        {"target_count": LAST_WORD},
        {"names_after": 1},
    ]:
        with rig.lying(Gateway.read_link, **lie):
            assert outcome(link.readlink) == "EIO", lie
    assert link.readlink().name == "file"

    with rig.lying(Gateway.make_node, kind=idl.kind_character_device):
        assert outcome(os.mkfifo, rig.path / "fifo") == "EIO"
    with rig.lying(Gateway.link, kind=wire.DIRECTORY):
        assert outcome(os.link, rig.path / "file", rig.path / "second") == "EIO"

    for names in b"user.a", b"user.a\0\0", b"n" * 256 + b"\0", b"a\0" * 32769:
        with rig.lying(Gateway.list_extended, names=names):
            assert outcome(os.listxattr, file) == "EIO", names[:20]
    with rig.lying(Gateway.get_extended, error=0, value_count=idl.max_extended_value + 1):
        assert outcome(os.getxattr, file, "user.a") == "EIO"
    for found in 9, MAX_OFFSET, LAST_WORD:
        with rig.lying(Gateway.seek, found=found):
            assert outcome(os.lseek, file, 10, os.SEEK_HOLE) == "EIO", found
    rig.unmount()


def test_bad_slots_are_not_believed(mount_mock):
    rig = mount_mock()
    file, identity = rig.open("other"), tree.identity_of("other")
    fitting = {"kind": wire.FILE, "identity": identity, "generation": 1, "size": 5}
    rig.guest.set_slot(identity, **fitting)
    assert fresh_size(file) == 5

    misfits = [{"version": 3}, {"kind": wire.DIRECTORY}, {"identity": 99}, {"generation": 2}]
    for lie in [*misfits, *IMPOSSIBLE_ATTRIBUTES]:
        rig.guest.set_slot(identity, **fitting | lie)
        assert fresh_size(file) == FILE_BYTES, lie
    for pattern in (b"\xff", b"\xfe", random.Random(1).randbytes(4096)):
        rig.guest.fill_slots(pattern)
        assert fresh_size(file) == FILE_BYTES

    rig.guest.scribble_on_host_pages()
    assert os.pread(file, FILE_BYTES, 0) == rig.contents("other")
    rig.unmount()


def test_console_and_doorbell_floods(mount_mock):
    rig = mount_mock()
    rig.guest.say(
        b"\x10e\x1b[2J\x1b]0;title\x07\x08\x7f\0 \xc2\x9b1m \xc2\r\x9b %s%n caf\xc3\xa9\n"
    )
    rig.guest.say(b"\x10\x10\x10\xff\x10m12345678" + b"x" * 100_000 + b"\n" + b"flood\n" * 5000)
    rig.guest.say(b"\x1b[2J" * 50_000, descriptor=2)
    rig.guest.ring(1 << 20)
    for channel in ("gateway", "disk"):
        rig.guest.set_header(channel, "poll_microseconds", LAST_WORD)
    assert os.pread(rig.open("file"), FILE_BYTES, 0) == rig.contents("file")
    rig.unmount()

    lines = rig.messages.split("\n")
    assert lines[0] == "?[2J?]0;title???? ?1m ? %s%n café"
    assert all(line.isprintable() and len(line) <= 1000 for line in lines)
    assert len(lines) < 400
    assert "too many messages" in rig.messages


def random_step(rig, draw, files):
    def path():
        names = ["a", "A", "b", "file", "FILE", "other", "folder", "FOLDER", "inner", "many"]
        return rig.path.joinpath(*draw.choices(names, k=draw.choice([1, 1, 1, 2, 2, 3])))

    def file():
        return draw.choice(files)

    def open_another():
        flags = draw.choice([0, os.O_CREAT, os.O_DIRECT, os.O_CREAT | os.O_TRUNC])
        files.append(rig.open(path(), draw.choice([os.O_RDWR, os.O_RDWR, os.O_RDONLY]) | flags))

    def list_some():
        with os.scandir(draw.choice([rig.path, path()])) as entries:
            list(itertools.islice(entries, 100))

    offset, length = draw.randrange(FILE_BYTES), draw.randrange(FILE_BYTES)
    steps = [
        open_another,
        list_some,
        lambda: path().stat(),
        lambda: path().mkdir(),
        lambda: draw.choice([os.unlink, os.rmdir])(path()),
        lambda: path().rename(path()),
        lambda: os.link(path(), path()),
        lambda: os.statvfs(rig.path),
        lambda: os.pread(file(), length, offset),
        lambda: os.pwrite(file(), b"w" * length, offset),
        lambda: os.pwritev(file(), [b"a" * 10], 0, os.RWF_APPEND),
        lambda: os.ftruncate(file(), length),
        lambda: fresh_size(file()),
    ]
    with contextlib.suppress(OSError):
        draw.choice(steps)()


def test_random_lies(mount_mock):
    deadline = time.monotonic() + SECONDS
    for seed in itertools.count(SEED):
        print(f"seed {seed}")
        rig, draw = mount_mock(), random.Random(seed)
        files = [rig.open(name) for name in tree.FILES[:3]]
        rig.guest.mutate(seed)
        for _ in range(1000):
            random_step(rig, draw, files)
        assert rig.guest.mutations() > 100

        # A guest may mix up files, but was given no cause to have anything else written.
        data = slice(tree.DATA.start, tree.DATA.stop)
        rig.expected[data] = rig.image.read_bytes()[data]
        rig.unmount()
        rig.close()
        if time.monotonic() >= deadline:
            break
