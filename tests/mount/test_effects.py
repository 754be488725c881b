"""A call that succeeds on a mount has its effect."""

import ctypes
import os
import random
import shutil
import stat
import subprocess

import pytest

from mount.mock.rig import outcome, wait_until
from mount.served import LONG, PATIENCE, checked, run, served
from support import ENVIRONMENT, MIB, ROOT, Baklava

SCRIPT = "#!/bin/sh\necho ran\n"
BARE_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def may(path) -> str:
    rights = {"r": os.R_OK, "w": os.W_OK, "x": os.X_OK}
    return "".join(letter for letter, right in rights.items() if os.access(path, right))


def git(top, *arguments):
    return run("git", *arguments, cwd=top, environment=BARE_GIT)


def check_respelling(folder, make, renames):
    """Each way to rename, after each thing that may have left a name in the kernel's cache."""
    lower, upper = folder / "a.c", folder / "A.C"
    for rename in renames:
        for looks in [], [lower], [upper], [lower, upper], [upper, lower]:
            make(lower)
            for old, new in (lower, upper), (upper, lower), (lower, upper):
                assert len({path.stat().st_ino for path in looks}) <= 1
                rename(old, new)
                assert names(folder) == [new.name], (rename, looks)
            (os.rmdir if lower.is_dir() else os.unlink)(lower)
            assert not upper.exists() and not lower.exists()


@pytest.fixture(params=["alone", "allow_other"])
def sharing(request):
    """Where Linux checks modes, it makes further requests in the middle of a walk."""
    if request.param == "alone":
        return ()
    if os.getuid() != 0:
        pytest.skip("fusermount3 may refuse allow_other")
    return "-o", "allow_other"


def test_changing_a_names_case(mount, make_image, sharing):
    card = make_image({"/Work": None}, size=2 * MIB)
    with checked(mount, card, *sharing) as top:
        work = top / "Work"
        check_respelling(work, lambda path: path.touch(), [os.rename, lambda *at: run("mv", *at)])
        for spelling in "WORK", "work":
            check_respelling(top / spelling, lambda path: path.touch(), [os.rename])
            check_respelling(top / spelling, os.mkdir, [os.rename])
        assert outcome(os.mkdir, top / "wORK") == "EEXIST"
        assert run("pwd", "-P", cwd=top / "WoRK").lower() == f"{work}\n".lower()

        (work / "Inner").mkdir()
        (work / "Inner/file").write_text("kept")
        assert (top / "WORK/INNER/../inner/../../work/INNER/FILE").read_text() == "kept"
        with (work / "Inner/file").open("a") as file:
            (work / "Inner/file").rename(work / "Inner/File")
            file.write(" open")
        assert subprocess.run(["cp", work / "Inner/File", work / "Inner/FILE"]).returncode != 0
        run("cp", work / "Inner/File", top / "wOrk")
        run("cp", work / "Inner/File", top)
        run("mv", top / "File", top / "worK")
        (top / "WORK/INNER").rename(top / "Outer")

        (work / "new").write_text("new")
        (work / "new").rename(work / "FILE")
        assert (work / "file").read_text() == "new"
    files = {"Work/FILE": b"new", "Outer/File": b"kept open"}
    assert card.tree() == {"Work": None, "Outer": None} | files


def check_random_spellings(top, twin, draw, sees_calls):
    """Each call ends as it does in `twin`, a folder of the host's whose names are in lower case."""
    spelled = {}  # By the twin's inode.

    def path():
        parents = draw.choices(["d", "D", "e", "E"], k=draw.choice([0, 0, 1, 1, 2]))
        return "/".join([*parents, draw.choice(["d", "D", "e", "E", "f", "F"])])

    calls = [os.stat, os.listdir, os.mkdir, os.mkdir, os.rmdir, os.unlink, os.utime]
    calls += [lambda at: at.write_text("x"), lambda at: at.read_text(), os.rename, os.rename]
    last = path()
    for step in range(20_000 if LONG else 500):
        call, paths = draw.choice(calls), [draw.choice([path(), last, last.swapcase()])]
        if call is os.rename:
            paths.append(draw.choice([path(), paths[0].swapcase(), paths[0].title()]))
            if paths[0].lower() == paths[1].lower() and paths[0][-1] == paths[1][-1]:
                paths[1] = paths[0]  # Else it may or may not take on that spelling.
        last, target = paths[-1], twin / paths[-1].lower()
        is_new = not target.exists()
        expected = outcome(call, *(twin / each.lower() for each in paths))
        found = outcome(call, *(top / each for each in paths))
        assert (found == "ok") == (expected == "ok"), (step, call, paths, found)
        may_be_stale = not sees_calls and call is os.mkdir and target.is_file()
        assert found != "ESTALE" or may_be_stale, (step, call, paths)
        moves = paths[0] != last
        if found == "ok" and (is_new or moves):
            spelled[target.stat().st_ino] = last[-1]
        if found == "ok" and moves and draw.random() < 0.5:
            wanted = sorted(spelled[each.stat().st_ino] for each in target.parent.iterdir())
            assert names((top / last).parent) == wanted, (step, paths)


def test_calls_in_random_spellings(mount, make_image, tmp_path, sharing):
    (twin := tmp_path / "twin").mkdir()
    with checked(mount, make_image(size=2 * MIB), *sharing) as top:
        check_random_spellings(top, twin, random.Random(1), sees_calls=os.getuid() == 0)


def test_changing_case_from_outside_the_mounts_pid_namespace(mount_point, make_image, tmp_path):
    """Linux then gives the proxy 0 for the number of every thread."""
    unshare = ["unshare", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("no PID namespace")
    card, point = make_image({"/Work": None, "/random": None}, size=2 * MIB), mount_point()
    command = [*Baklava.COMMAND, "mount", "--foreground", "--accel", "tcg", card, point]
    with subprocess.Popen([*unshare, *command], env=ENVIRONMENT) as proxy:
        try:
            wait_until(lambda: point.is_mounted)
            for spelling in "Work", "WORK":
                check_respelling(point.path / spelling, lambda path: path.touch(), [os.rename])
                check_respelling(point.path / spelling, os.mkdir, [os.rename])
            (twin := tmp_path / "twin").mkdir()
            check_random_spellings(point.path / "random", twin, random.Random(2), sees_calls=False)

            (point.path / "Work/a.c").touch()
            done = subprocess.run(["mv", "a.c", "A.C"], cwd=point.path / "Work")
            assert names(point.path / "Work") == ["A.C" if done.returncode == 0 else "a.c"]
            held = os.open(point.path, os.O_RDONLY)
            point.unmount("--force")  # In its own namespace, the proxy is process 1.
            os.close(held)
            assert proxy.wait(PATIENCE) == 0
        finally:
            proxy.kill()
    card.fsck()


def check_read_only(top):
    path = top / "locked"
    assert (mode(path), may(path)) == (0o444, "r")
    path.chmod(0o644)
    assert (mode(path), may(path)) == (0o644, "rw")
    path.write_text("changed")

    with (top / "plain").open("r+") as file:
        (top / "plain").chmod(0o444)
        assert (mode(top / "plain"), may(top / "plain")) == (0o444, "r")
        assert outcome((top / "plain").write_text, "no") == "EACCES"
        file.truncate(2)
    with os.fdopen(os.open(top / "born", os.O_WRONLY | os.O_CREAT, 0o444), "w") as file:
        file.write("read-only")


def check_programs(top):
    script = top / "script"
    script.write_text(SCRIPT)
    assert outcome(run, script) == "EACCES"
    for change in "+x", "u+x":
        run("chmod", change, script)
        assert (run(script), may(script)) == ("ran\n", "rwx")
        run("chmod", "-x", script)
        assert (outcome(run, script), may(script)) == ("EACCES", "rw")
    shutil.copy("/bin/echo", top)
    run("cp", top / "echo", top / "copy")
    assert run(top / "copy", "ran") == "ran\n"


def check_modes_and_owners(top):
    (top / "folder").mkdir(0o700)
    assert mode(top / "folder") == 0o700
    (top / "folder").chmod(0o2775)
    (top / "folder/file").touch(0o600)
    is_root = os.getuid() == 0
    assert outcome(os.chown, top / "folder/file", 1234, 5678) == ("ok" if is_root else "EPERM")
    (top / "folder").rename(top / "moved")
    if is_root:  # The kernel forgets this mount's files. mount(8) would pass FUSE's options again.
        remount, nosuid, nodev = 32, 2, 4
        assert ctypes.CDLL(None).mount(None, bytes(top), None, remount | nosuid | nodev, None) == 0
    assert (mode(top / "moved"), mode(top / "moved/file")) == (0o2775, 0o600)
    assert (top / "moved/file").stat().st_uid == (1234 if is_root else os.getuid())


def test_modes(mount, make_image):
    card = make_image({"/locked": b"old", "/plain": b"old"}, size=4 * MIB)
    card.mtools("mattrib", "+r", "::/locked")
    with checked(mount, card) as top:
        check_read_only(top)
        check_programs(top)
        check_modes_and_owners(top)
        git(top, "init", "-q", "--template=", "-b", "main")
        git(top, "add", "copy")
    assert [card.read(name) for name in ("/locked", "/plain")] == [b"changed", b"ol"]

    with served(mount, card, "--read-only") as mounted:
        top = mounted.path
        assert [mode(top / name) for name in ("locked", "plain", "born")] == [0o644, 0o444, 0o444]
        assert (may(top / "locked"), may(top)) == ("r", "rx")
        assert git(top, "diff", "--summary") == ""


def test_only_gits_probe_is_refused_an_executable_bit(mount, make_image):
    with checked(mount, make_image(size=2 * MIB)) as top:
        (top / "config").write_text(SCRIPT)
        run("chmod", "u+x", top / "config")
        assert run(top / "config") == "ran\n"

        git(top, "init", "-q", "--template=", "-b", "main")
        assert git(top, "config", "core.filemode") == "false\n"
        run("chmod", "-R", "u+x", top)


def test_access_answers_by_a_stacks_rules(mount, make_image):
    card = make_image({"/docs/a": b"a", "/secret plans/b": b"b", "/c": b"c"}, size=2 * MIB)
    with checked(mount, card, "--stack", ROOT / "stacks/guarded.toml") as top:
        paths = "docs/a", "docs", "secret plans/b", "c", "."
        assert [may(top / path) for path in paths] == ["r", "rx", "", "rw", "rwx"]
        assert outcome((top / "docs/a").chmod, 0o755) == "EACCES"
        (top / "c").rename(top / "C")
        assert "C" in names(top)
