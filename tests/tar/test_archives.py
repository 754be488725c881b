"""What the format makes of archives, on the host and under sanitizers, as describe.cc prints it."""

import json
import os
import stat
import subprocess
import tarfile

import pytest

from support import MIB, ROOT, tool
from tar.archives import (
    END,
    directory,
    global_records,
    hard_link,
    make_source,
    member,
    padded,
    patched,
    symbolic_link,
)

KINDS = [0, stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO, 0, stat.S_IFCHR, stat.S_IFBLK]
SECOND = 10**9
GOOD = member("good", b"sound")


class Tree(dict):
    """Each node's description, by its path."""

    def __init__(self, archive, *keys):
        command = [ROOT / "build/host/test-tar", archive, *keys]
        run = subprocess.run(command, capture_output=True, timeout=120)
        self.said = run.stderr.decode(errors="replace")
        assert run.returncode in (0, 2), self.said
        self.refused = run.returncode == 2
        for node in map(json.loads, run.stdout.splitlines()):
            node["extended"] = {unhex(name): unhex(value) for name, value in node["extended"]}
            self[os.fsdecode(unhex(node["path"]))] = node

    def read(self, path) -> bytes:
        assert not self[path]["failed"]
        data = bytearray(self[path]["size"])
        for offset, piece in self[path]["pieces"]:
            data[offset : offset + len(piece) // 2] = unhex(piece)
        return bytes(data)

    @property
    def failed(self) -> set[str]:
        """The files that can't be read, and the directories that can't be listed, to their end."""
        return {path for path, node in self.items() if node["failed"]}


unhex = bytes.fromhex


@pytest.fixture
def open_archive(tmp_path):
    def open_archive(*parts, keys=()) -> Tree:
        (tmp_path / "a.tar").write_bytes(b"".join(parts))
        return Tree(tmp_path / "a.tar", *keys)

    return open_archive


@pytest.mark.parametrize(
    ("format", "writer"),
    [
        ("v7", "tar --format=v7"),
        ("ustar", "tar --format=ustar"),
        ("gnu", "tar --format=gnu --sparse --label=ignored"),
        ("gnu", "tar --format=oldgnu --sparse --incremental"),
        ("pax", "tar --format=pax --xattrs --sparse-version=0.0"),
        ("pax", "tar --format=pax --xattrs --sparse-version=0.1"),
        ("pax", "tar --format=pax --xattrs --sparse-version=1.0 --label=ignored"),
        ("v7", "bsdtar --format=v7"),
        ("ustar", "bsdtar --format=ustar"),
        ("gnu", "bsdtar --format=gnutar"),
        ("pax", "bsdtar --format=pax"),
        ("ustar", tarfile.USTAR_FORMAT),
        ("gnu", tarfile.GNU_FORMAT),
        ("pax", tarfile.PAX_FORMAT),
    ],
)
def test_an_archive_shows_the_tree_that_it_was_made_of(tmp_path, format, writer):
    source, archive = make_source(tmp_path / "source", format), tmp_path / "a.tar"
    by_python = isinstance(writer, int)
    if by_python:
        with tarfile.open(archive, "w", format=writer) as file:
            file.add(source, ".")
    else:
        tool(*writer.split(), "-cf", archive, "-C", source, ".")
    tree = Tree(archive)
    paths = {"": source} | {str(path.relative_to(source)): path for path in source.rglob("*")}
    assert (set(tree), tree.failed, tree.said) == (set(paths), set(), "")
    identities = set()
    for name, path in paths.items():
        node, real = tree[name], path.lstat()
        assert (KINDS[node["kind"]] | node["mode"]) == real.st_mode, name
        assert (node["owner"], node["group"]) == (real.st_uid, real.st_gid), name
        # Python goes by way of a float.
        error = SECOND if format != "pax" else 1000 if by_python else 1
        assert abs(node["modified"] - real.st_mtime_ns) < error, name
        if path.is_symlink():
            assert unhex(node["target"]) == bytes(path.readlink())
            if by_python:  # It stores each name of a symbolic link as a link of its own.
                continue
        elif path.is_file():
            assert tree.read(name) == path.read_bytes(), name
        if stat.S_ISDIR(real.st_mode):
            assert node["links"] == 2 + sum(
                not p.is_symlink() and p.is_dir() for p in path.iterdir()
            )
        else:
            assert (node["links"], node["size"]) == (real.st_nlink, real.st_size), name
        if not by_python:
            names = [n for n in os.listxattr(path, follow_symlinks=False) if n.startswith("user.")]
            shown = {n: value for n, value in node["extended"].items() if n.startswith(b"user.")}
            assert shown == {os.fsencode(n): os.getxattr(path, n) for n in names}, name
        identities.add((node["identity"], real.st_ino))
    assert len(identities) == len(dict(identities)) == len({inode for _, inode in identities})
    if "sparse" in str(writer):
        assert tree["all hole"]["pieces"] == []
        assert tree["many runs"]["allocated"] < MIB


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_numbers_beyond_octal_fields(tmp_path, format):
    size = (9 << 30) + 3
    with (tmp_path / "a.tar").open("wb") as file:
        file.write(member("large", format=format, size=size))
        file.seek(size - 3, os.SEEK_CUR)
        file.write(padded(b"end"))
        file.write(member("old", format=format, mtime=-86400, uid=2**32 - 2, gid=3_000_000))
        file.write(member("late", format=format, mtime=2**33 + 1))
        file.write(member("too late", format=format, mtime=2**60))
        file.write(member("disk", type=tarfile.BLKTYPE, devmajor=4095, devminor=2**20 - 2) + END)
    tree = Tree(tmp_path / "a.tar")
    assert not tree.failed
    assert (tree["large"]["size"], tree["large"]["pieces"][-1]) == (size, [size - 3, b"end".hex()])
    assert (tree["old"]["owner"], tree["old"]["group"]) == (2**32 - 2, 3_000_000)
    assert tree["old"]["modified"] == -86400 * SECOND
    assert tree["late"]["modified"] == (2**33 + 1) * SECOND
    assert tree["too late"]["modified"] > 2**63 - 2 * SECOND
    assert (KINDS[tree["disk"]["kind"]], tree["disk"]["device"]) == (stat.S_IFBLK, 2**32 - 2)


def test_a_members_records_overrule_global_ones_which_overrule_headers(open_archive):
    tree = open_archive(
        member("before", uid=1),
        global_records(uid="7", mtime="-1.25", comment="ignored"),
        member("global", uid=1),
        member("own", pax_headers={"uid": "8", "mtime": "3.0000000019", "atime": "4."}),
        member("cancelled", uid=1, pax_headers={"uid": ""}),
        global_records(uid=""),
        member("after", uid=1),
        END,
    )
    del tree[""]
    assert {name: (node["owner"], node["modified"]) for name, node in tree.items()} == {
        "before": (1, 0),
        "global": (7, -1_250_000_000),
        "own": (8, 3 * SECOND + 1),
        "cancelled": (1, -1_250_000_000),
        "after": (1, -1_250_000_000),
    }
    assert tree["own"]["accessed"] == 4 * SECOND


def test_what_old_and_rare_programs_write(open_archive):
    tree = open_archive(
        patched(member("é", b"signed", tarfile.USTAR_FORMAT), 100, b"   640 \0", signed=True),
        member("v7 directory/", type=tarfile.AREGTYPE),
        member("unknown type", b"data", type=b"Q"),
        directory("sized directory", size=4096),
        hard_link("sized link", "é", size=6, format=tarfile.USTAR_FORMAT),
        hard_link("link with data", "é", data=b"signed", pax_headers={"comment": "linkdata"}),
        member("acl", pax_headers={"SCHILY.xattr.system.posix_acl_access": "x"}),
        END,
        b"POSIX leaves the rest undefined" * 100,
    )
    assert (len(tree), tree.failed, tree.said) == (8, set(), "")
    assert (tree.read("sized link"), tree["é"]["mode"], tree["é"]["links"]) == (b"signed", 0o640, 3)
    assert KINDS[tree["v7 directory"]["kind"]] == stat.S_IFDIR
    assert (tree.read("unknown type"), tree["acl"]["extended"]) == (b"data", {})


def test_a_later_member_replaces_an_earlier_one_as_in_extraction(open_archive, tmp_path):
    tree = open_archive(
        member("implied/twice/file", b"old"),
        hard_link("kept", "implied/twice/file"),
        member("./implied//twice/file", b"new"),
        directory("implied", mode=0o700),
        member("to directory", b"x"),
        directory("to directory", mode=0o755),
        directory("to file", mode=0o755),
        member("to file", b"file"),
        hard_link("to file", "to file"),
        symbolic_link("link", "kept"),
        member("link", b"not through the link"),
        member("/absolute", b"inside"),
        hard_link("/also", "/absolute"),
        END,
    )
    (out := tmp_path / "out").mkdir()
    tool("tar", "-xf", tmp_path / "a.tar", "-C", out)
    assert set(tree) == {"", *(str(path.relative_to(out)) for path in out.rglob("*"))}
    for name in set(tree) - {"", "implied", "implied/twice", "to directory"}:
        path = out / name
        assert (tree.read(name), tree[name]["links"]) == (path.read_bytes(), path.stat().st_nlink)
    assert (tree["implied"]["mode"], tree["implied/twice"]["mode"]) == (0o700, 0o755)
    assert (tree[""]["links"], tree.failed) == (4, set())


LEFT_OUT = {
    "above the root": (member("../evil"), ""),
    "by way of a directory": (member("in/../../evil"), "in"),
    "by way of nothing": (member("none/../evil"), ""),
    "beneath a link to outside": (member("out/passwd"), ""),
    "beneath a link to inside": (member("near/evil"), ""),
    "beneath a file": (member("in/file/evil"), "in"),
    "a hard link to outside": (hard_link("in/evil", "../in/file"), "in"),
    "a hard link to an absolute path": (hard_link("evil", "/etc/passwd"), ""),
    "a hard link through a link": (hard_link("evil", "near/file"), ""),
    "a hard link to a directory": (hard_link("in/loop", "in"), "in"),
    "in place of the root": (symbolic_link(".", "/etc"), ""),
    "in place of a full directory": (symbolic_link("in", "/etc"), ""),
    "a long name": (member("in/" + "n" * 256), "in"),
    "a long path": (member("d/" * 2047 + "ab"), ""),
    "a NUL": (member("x", pax_headers={"path": "a\0b"}), ""),
    "no target": (symbolic_link("evil", ""), ""),
    "a long target": (symbolic_link("evil", "t" * 4096), ""),
    "an owner that would wrap to root": (member("evil", uid=2**32), ""),
    "a device that would wrap": (member("evil", type=tarfile.CHRTYPE, devmajor=4096), ""),
    "a large attribute": (member("evil", pax_headers={"SCHILY.xattr.user.a": "v" * 65537}), ""),
    "the rest of another volume's file": (member("evil", b"rest", type=b"M"), ""),
}


@pytest.mark.parametrize("case", LEFT_OUT)
def test_a_member_that_has_no_place_is_left_out_and_missed(open_archive, case):
    bad, lacking = LEFT_OUT[case]
    links = symbolic_link("out", "/etc") + symbolic_link("near", "in")
    tree = open_archive(member("in/file"), links, bad, GOOD, END)
    assert set(tree) == {"", "in", "in/file", "out", "near", "good"}
    assert (tree.failed, tree.read("good")) == ({lacking}, b"sound")
    assert "is left out" in tree.said


def test_a_directory_that_comes_later_still_misses_its_member(open_archive):
    tree = open_archive(hard_link("new/lost", "nothing"), member("new/file"), END)
    assert tree.failed == {"new"}


def extension(text: bytes, type=b"x") -> bytes:
    return member("extension", text, type=type) + member("bad")


def sparse(data=b"x" * 512, **records) -> bytes:
    return member("bad", data, pax_headers={f"GNU.sparse.{k}": v for k, v in records.items()})


BAD = member("bad", b"x")
DAMAGE = {
    "a flipped bit": (b"c" + BAD[1:], "checksum"),
    "a header of zeros": (bytes(512) + BAD[512:], "zeros"),
    "a sector of zeros": (bytes(4096), "zeros"),
    "zeros before data": (bytes(4096) + b"x" * 3 * MIB, "zeros"),
    "many zeros": (bytes(3 * MIB), "zeros"),
    "zeros after an extension": (member("x", b"6 a=b\n", type=b"x") + END, "checksum"),
    "a letter in a size": (patched(BAD, 124, b"0000000x"), "not octal"),
    "a negative size": (patched(BAD, 124, b"\xff" * 12), "out of range"),
    "a size that wraps": (patched(BAD, 124, b"\x80\1" + bytes(10)), "too large"),
    "a record of no length": (extension(b"0 a=b\n"), "malformed"),
    "a record that is too long": (extension(b"7 a=b\n"), "malformed"),
    "a record with no key": (extension(b"5 ab\n6 a=b\n"), "malformed"),
    "a negative record": (extension(b"11 size=-1\n"), "not decimal"),
    "a bad time": (extension(b"13 mtime=1.x\n"), "not decimal"),
    "a huge extension": (member("x", type=b"L", size=2**32), "over 1 MiB"),
    "huge global records": (global_records(comment="c" * 16384), "over 16 KiB"),
    "runs that overlap": (sparse(b"x" * 1024, size="4096", map="0,512,511,512"), "map"),
    "a run behind the end": (sparse(size="512", map="1,512"), "map"),
    "runs with too little data": (sparse(size="4096", map="0,1024"), "map"),
    "runs within a block": (sparse(b"xy", size="4096", map="0,1,9,1"), "map"),
    "half a run": (sparse(size="4096", map="0,512,4096"), "map"),
    "no map": (sparse(size="4096"), "map"),
    "too many runs": (
        sparse(b"300000\n" + b"0\n" * 600000, major="1", minor="0", realsize="1"),
        "262,144 runs",
    ),
    "a later sparse format": (sparse(major="1", minor="1", realsize="512"), "unknown format"),
    "star's sparse format": (member("bad", b"x", type=b"S"), "unknown format"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_spares_what_is_before_it_and_fails_every_listing(open_archive, case):
    bad, cause = DAMAGE[case]
    tree = open_archive(directory("in"), GOOD, bad, member("after"), END)
    assert (set(tree), tree.failed) == ({"", "in", "good"}, {"", "in"})
    assert tree.read("good") == b"sound"
    assert tree["in"]["absent"] == "EIO"
    assert cause in tree.said


def test_an_archive_that_ends_early_never_passes_for_whole(open_archive):
    data = b"0123456789" * 100
    whole = GOOD + member("n" * 200, data)
    start = len(whole) - 1024
    for size in [1024, 1100, 1536, 1600, 2048, start - 1, start, start + 999, len(whole) + 511]:
        tree = open_archive((whole + END)[:size])
        assert (tree.read("good"), "" in tree.failed) == (b"sound", True), size
        assert ("n" * 200 in tree) == (size >= start), size
        assert ("n" * 200 in tree.failed) == (start <= size < start + len(data)), size
        assert "ends early" in tree.said
    tree = open_archive(whole, END[:512])
    assert (tree.failed, tree[""]["absent"]) == (set(), "ENOENT")


def test_zeros_over_the_last_header_are_not_the_end(open_archive):
    assert open_archive(GOOD, bytes(1024), padded(b"its data" * 200), END).failed == {""}


def test_a_bad_sector_costs_only_what_depends_on_it(open_archive):
    parts = [member("first", b"x"), GOOD, member("last"), END]
    tree = open_archive(*parts, keys=["bad_byte=512"])
    assert (set(tree), tree.failed) == ({"", "first", "good", "last"}, {"first"})
    tree = open_archive(*parts, keys=["bad_byte=2048"])
    assert (set(tree), tree.failed) == ({"", "first", "good"}, {""})
    assert "can't be read, at byte 2048" in tree.said


def test_what_is_no_archive_is_refused(open_archive):
    for contents in (b"", b"short", b"text " * 1000):
        tree = open_archive(contents)
        assert (tree.refused, "no tar header" in tree.said) == (True, True)
    assert set(open_archive(END)) == {""}


def test_the_index_is_bounded_even_where_few_members_imply_many_directories(open_archive):
    members = [member(f"{number}/" + "d/" * 2000 + "file") for number in range(2)]
    tree = open_archive(*members, END, keys=[f"index_size={MIB}"])
    assert (tree.refused, "`index_size`, 1MiB" in tree.said) == (True, True)
