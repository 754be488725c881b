"""Everyday programs and calls on a mount. A boot is dear, so each test makes several checks."""

import errno
import os
import random
import re
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mount.served import LONG, checked, forget, run, tree
from support import MIB, tool

ODD_SECOND = 1_700_000_001


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


@contextmanager
def refused(number):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] == errno.errorcode[number]


@pytest.fixture
def source(tmp_path):
    top = tmp_path / "source"
    (top / "Été 2024/empty folder").mkdir(parents=True)
    sizes = {"Été 2024/plage n°1.JPG": MIB + 1, "empty": 0, ".hidden": 1, "run.sh": 4096}
    sizes |= {f"Été 2024/note {number}.txt": number * 700 for number in range(4)}
    for name, size in sizes.items():
        (top / name).write_bytes(noise(size, name))
    (top / "run.sh").chmod(0o755)
    for path in top.rglob("*"):
        os.utime(path, (ODD_SECOND, ODD_SECOND))
    return top


def test_cp_rsync_tar_and_git(mount, make_image, source, tmp_path):
    card, files = make_image(), tree(source)
    with checked(mount, card) as top:
        run("cp", "-a", source, top / "cp")
        rsync = "rsync", "-a", "--modify-window=1", "--out-format=%i %n"
        assert ">f" in run(*rsync, f"{source}/", top / "rsync")
        # All that may still differ is the permissions, which FAT does not keep.
        assert run(*rsync, "--no-perms", f"{source}/", top / "rsync") == ""
        assert ">f" not in run(*rsync, f"{source}/", top / "rsync")
        run("tar", "-czf", top / "all.tgz", "-C", top / "cp", ".")
        (top / "tar").mkdir()
        run("tar", "-xzf", top / "all.tgz", "-C", top / "tar")
        for copy in "cp", "rsync", "tar":
            assert tree(top / copy) == files
            assert {path.stat().st_mtime for path in (top / copy).rglob("*")} == {ODD_SECOND - 1}

        def git(folder, *arguments):
            identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
            bare = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
            return run("git", *identity, *arguments, cwd=top / folder, environment=bare)

        run("cp", "-r", source, top / "git")
        git("git", "init", "-q", "--template=", "-b", "main")
        for text in "first", "second":
            (top / "git/empty").write_text(text)
            git("git", "add", ".")
            git("git", "commit", "-qm", text)
        git("git", "gc", "-q")
        git(".", "clone", "-q", "--template=", "git", "clone")
        git("clone", "checkout", "-q", "HEAD~")
        assert (top / "clone/empty").read_text() == "first"
        for repository in "git", "clone":
            assert git(repository, "status", "--porcelain") == ""
            assert git(repository, "fsck", "--strict", "--no-progress") == ""
        run("rm", "-r", top / "git")
    for copy in "/cp", "/rsync", "/tar":
        assert card.tree(copy) == files
    card.mtools("mcopy", "-s", "::/clone", tmp_path)
    assert git(tmp_path / "clone", "fsck", "--strict", "--no-progress") == ""


def check_spellings(top):
    spellings = "Long File Name.txt", "LONG FILE NAME.TXT", "longfi~1.txt", "Long File Name.txt."
    paths = [top / name for name in spellings]
    for chosen in paths:
        for leave in os.unlink, lambda path: path.rename(top / "moved"):
            assert not any(path.exists() for path in paths)
            paths[0].write_text("one")
            assert len({path.stat().st_ino for path in paths}) == 1
            assert {path.read_text() for path in paths} == {"one"}
            chosen.write_text("longer")
            assert {path.read_text() for path in paths} == {"longer"}
            with refused(errno.EEXIST):
                chosen.touch(exist_ok=False)
            leave(chosen)
            assert [path.name for path in paths if path.exists()] == []

    (top / "Long Folder").mkdir()
    (top / "LONGFO~1/inside").write_text("x")
    assert (top / "long folder/INSIDE").read_text() == "x"
    (top / "long folder").rename(top / "Other Folder")
    assert not any((top / name).exists() for name in ("Long Folder", "LONGFO~1", "long folder"))
    (top / "OTHER FOLDER/inside").unlink()
    (top / "otherf~1").rmdir()
    assert not any((top / name).exists() for name in ("Other Folder", "OTHER FOLDER"))

    (top / "new").write_text("new")
    assert (top / "MOVED").read_text() == "longer"
    (top / "NEW").rename(top / "moved")
    assert (top / "MOVED").read_text() == "new"
    assert not (top / "new").exists()
    (top / "moved").unlink()


def check_no_spelling_lingers(top):
    """The kernel has just used the long name when the file leaves by its alias."""
    name, alias, moved = top / "Long File Name.txt", top / "LONGFI~1.TXT", top / "moved"
    for _ in range(200 if LONG else 5):
        name.write_text("first")
        alias.rename(moved)
        assert not os.access(name, os.F_OK)
        with name.open("w"):
            assert name.exists()
            alias.unlink()
            assert not name.exists()
        assert moved.read_text() == "first"
    moved.unlink()


def check_refusals(top):
    (top / "folder").mkdir()
    (top / "folder/file").touch()
    for number, call in (
        (errno.ENAMETOOLONG, (top / ("n" * 256)).touch),
        (errno.EINVAL, (top / "what?").touch),
        (errno.EINVAL, (top / os.fsdecode(b"latin-1 \xe9")).touch),
        (errno.EPERM, lambda: (top / "link").symlink_to("folder")),
        (errno.EPERM, lambda: (top / "link").hardlink_to(top / "folder/file")),
        (errno.EPERM, lambda: os.mkfifo(top / "fifo")),
        (errno.EOPNOTSUPP, lambda: os.setxattr(top / "folder/file", "user.a", b"")),
        (errno.ENOTEMPTY, (top / "folder").rmdir),
        (errno.EEXIST, (top / "FOLDER").mkdir),
        (errno.EINVAL, lambda: (top / "folder").rename(top / "FOLDER/below")),
        (errno.EFBIG, lambda: os.truncate(top / "folder/file", 1 << 32)),
    ):
        with refused(number):
            call()
    assert stat.filemode((top / "folder/file").stat().st_mode) == "-rw-r--r--"
    assert stat.filemode((top / "folder").stat().st_mode) == "drwxr-xr-x"
    assert (top / "folder").stat().st_uid == os.getuid()
    run("rm", "-r", top / "folder")


def check_times(top):
    path = top / "dated"
    path.write_text("then")
    assert abs(path.stat().st_mtime - time.time()) < 5
    for change in lambda file: file.write(b"over"), lambda file: file.truncate(2):
        os.utime(path, (ODD_SECOND, ODD_SECOND))
        with path.open("r+b") as file:
            change(file)
        assert abs(path.stat().st_mtime - time.time()) < 5
    os.utime(path, (0, 0))
    assert datetime.fromtimestamp(path.stat().st_mtime, UTC).year in (1979, 1980)
    # A time that is set after a write must outlast the close.
    with path.open("r+b", buffering=0) as file:
        file.write(b"ok")
        os.utime(file.fileno(), (ODD_SECOND, ODD_SECOND))
    assert path.stat().st_mtime == ODD_SECOND - 1


def test_names_and_times(mount, make_image):
    card = make_image({"/Größe.txt": b"by mtools"})
    names = ["crème brûlée.txt", "日本語のファイル", " spaced  out", "n" * 255, "é" * 255]
    with checked(mount, card, "--utc-offset", "+02:00") as top:
        assert (top / "GRÖßE.TXT").read_text() == "by mtools"
        check_spellings(top)
        check_no_spelling_lingers(top)
        check_refusals(top)
        check_times(top)
        for name in names:
            (top / name).write_text(name)
        assert tree(top) == {name: name.encode() for name in names} | {
            "Größe.txt": b"by mtools",
            "dated": b"ok",
        }
    assert set(card.mtools("mdir", "-b", "::/").decode().splitlines()) >= {
        f"::/{name}" for name in names[:4]
    }
    assert re.search(r"2023-11-15 +0:13", card.mtools("mdir", "::/dated").decode())


# In a process of its own, since a failed page fault is a signal.
MAPPING = """
import mmap, os, sys
with open(sys.argv[1], "r+b", buffering=0) as file:
    file.truncate(3 * 4096 + 5)
    with mmap.mmap(file.fileno(), 0) as shared:
        assert shared[:] == b"head".ljust(len(shared), bytes(1))
        shared[4094:4098] = b"seam"
        assert os.pread(file.fileno(), 4, 4094) == b"seam"
        os.pwrite(file.fileno(), b"call", 8192)
        assert shared[8192:8196] == b"call"
        file.close()
        shared[-4:] = b"tail"
"""


def space(top):
    """Bytes in all, used and available."""
    return tuple(map(int, run("df", "-B1", "--output=size,used,avail", top).split()[3:]))


def await_space(top, expected):
    """The kernel tells of a file's last close only after close has returned."""
    deadline = time.monotonic() + 10
    while space(top) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert space(top) == expected


def check_a_removed_open_file(top):
    before, contents, path = space(top), noise(MIB), top / "doomed"
    with path.open("w+b", buffering=0) as file:
        file.write(contents[:5000])
        path.unlink()
        assert path not in top.iterdir()
        path.write_bytes(b"its successor")
        file.write(contents[5000:])
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file.fileno(), 2 * MIB, 0) == contents
        assert os.fstat(file.fileno()).st_size == MIB
        assert Path(f"/proc/self/fd/{file.fileno()}").read_bytes() == contents
        assert path.read_bytes() == b"its successor"
        path.unlink()
    await_space(top, before)


def check_a_removed_working_directory(top):
    (top / "gone").mkdir()
    script = "rmdir ../gone && ls -A && sync . && stat --cached=never --format=%h ."
    assert run("sh", "-c", script, cwd=top / "gone") == "0\n"


def check_allocation(top):
    run("fallocate", "-l", 70_000, top / "allocated")
    with (top / "allocated").open("r+b") as file:
        os.posix_fallocate(file.fileno(), 60_000, 40_000)
        assert file.read() == bytes(100_000)
        with refused(errno.ENOSPC):
            os.posix_fallocate(file.fileno(), 0, 1 << 30)
    assert (top / "allocated").stat().st_size == 100_000
    (top / "allocated").unlink()


def check_a_full_volume(top):
    before, path = space(top), top / "filler"
    contents, written = noise(before[2] + MIB), 0
    with path.open("wb", buffering=0) as file, refused(errno.ENOSPC):
        while written < len(contents):
            written += file.write(contents[written : written + 300_000])
    assert before[2] - 300_000 < written <= before[2]
    forget(path)
    assert path.read_bytes() == contents[:written]
    os.truncate(path, before[2])
    assert space(top)[2] == 0
    with refused(errno.ENOSPC):
        (top / "no room").mkdir()
    path.unlink()
    await_space(top, before)


def test_mappings_and_space(mount, make_image):
    card = make_image({"/mapped": b"head"}, size=8 * MIB, mkfs=("-s", "4"))
    with checked(mount, card) as top:
        run(sys.executable, "-c", MAPPING, top / "mapped")
        check_a_removed_open_file(top)
        check_a_removed_working_directory(top)
        check_allocation(top)
        check_a_full_volume(top)
        (top / "kept").write_bytes(noise(100_001))
        found = space(top)
    summary = re.search(rb"(\d+)/(\d+) clusters", tool("fsck.fat", "-n", card))
    used, total = (int(clusters) * 2048 for clusters in summary.groups())
    assert found == (total, used, total - used)
    expected = b"head".ljust(4094, b"\0") + b"seam".ljust(4098, b"\0") + b"call".ljust(4097, b"\0")
    assert card.tree() == {"mapped": expected + b"tail", "kept": noise(100_001)}


def check_listing_while_it_changes(folder, names):
    """An entry that is there throughout must be listed exactly once."""
    removed, listed = set(names[::7]), []
    waiting = sorted(removed)
    with os.scandir(folder) as entries:
        for count, entry in enumerate(entries):
            listed.append(entry.name)
            if count % 5 == 0 and waiting:
                (folder / waiting.pop()).unlink()
                (folder / f"added {len(waiting)}").touch()
    assert not waiting
    assert len(listed) == len(set(listed))
    assert set(listed) >= set(names) - removed
    added = {f"added {number}" for number in range(len(removed))}
    assert {path.name for path in folder.iterdir()} == set(names) - removed | added


def check_renames_beside_opens(top):
    """Readers of a name that is replaced again and again find one whole version each time."""
    rounds = 3000 if LONG else 40
    target = top / "current"

    def version(number):
        return bytes([number % 256]) * (3000 + number % 256)

    def replace(draft):
        for number in range(rounds):
            draft.write_bytes(version(number))
            draft.rename(target)

    def read(path):
        for _ in range(2 * rounds):
            contents = path.read_bytes()
            assert contents == version(contents[0])

    target.write_bytes(version(0))
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(replace, draft) for draft in (top / "draft", top / "many/draft")]
        jobs += [pool.submit(read, path) for path in (target, top / "CURRENT")]
    for job in jobs:
        job.result()
    return version(rounds - 1)


def test_changes_beside_readers(mount, make_image):
    names = [f"{number} is one of many names" for number in range(5000 if LONG else 700)]
    card = make_image({f"/many/{name}": b"" for name in names})
    with checked(mount, card) as top:
        check_listing_while_it_changes(top / "many", names)
        last = check_renames_beside_opens(top)
    assert card.read("/current") == last
