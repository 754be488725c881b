"""fsx, fio, PostMark and SQLite on a mount. BAKLAVA_TEST_LONG=1 runs them at full length."""

import fcntl
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from luks_volumes import decrypt_luks2, encrypt_luks2
from mount.served import LONG, forget, run, served, tree
from support import ENVIRONMENT, MIB, ROOT, Image

FSX_VERSION = "0.3.2"
FSX_SETTINGS = """
flen = 524288
[weights]
read = 10
write = 10
mapread = 10
mapwrite = 10
truncate = 5
close_open = 2
invalidate = 1
fsync = 1
fdatasync = 1
sendfile = 1
copy_file_range = 1
posix_fadvise = 1
"""


def fsx_program():
    """Built from crates.io on first use, in the way that compiles fastest."""
    folder = ROOT / f"build/fsx-{FSX_VERSION}"
    program = folder / "bin/fsx"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            install = ["cargo", "install", "--quiet", "--locked", "--debug", "--root", folder]
            cheaply = {
                "CARGO_PROFILE_DEV_DEBUG": "0",
                "CARGO_PROFILE_DEV_DEBUG_ASSERTIONS": "false",
            }
            command = [*install, f"fsx@{FSX_VERSION}"]
            subprocess.run(command, env=ENVIRONMENT | cheaply, timeout=900, check=True)
    return program


def fsx(directory, scratch, more_weights=""):
    settings = scratch / "fsx.toml"
    settings.write_text(FSX_SETTINGS + more_weights)
    options = "-f", settings, "-P", scratch, "-S", 1, "-N", 100_000
    path = directory / "fsx file"
    path.touch()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, fsx_program(), *options, path)
        while not wait([job], timeout=0.02).done:
            forget(path)  # Else the kernel's cache would answer nearly every read.
    assert "A-OK" in job.result()


def fio(directory, scratch):
    """Four jobs at once grow a file each, and then overwrite it at random."""
    size = (32 if LONG else 1) * MIB
    common = "--output-format=json", "--numjobs=4", f"--size={size}", "--bsrange=512-128k"
    common += "--verify=crc32c", "--verify_fatal=1", "--verify_state_save=0", "--fallocate=none"
    for direct in 0, 1:
        for pattern in ("write", "--create_on_open=1"), ("randwrite", "--overwrite=1"):
            job = f"--name=direct{direct}", f"--direct={direct}", f"--rw={pattern[0]}", pattern[1]
            # A buffered job would verify the kernel's cache, had fio not dropped that first.
            output = run("fio", *common, *job, "--invalidate=1", "--end_fsync=1", cwd=directory)
            jobs = json.loads(output)["jobs"]
            assert [job["error"] for job in jobs] == [0] * 4
            assert all(job["read"]["io_bytes"] >= size for job in jobs)


def postmark(directory, scratch):
    """It checks no bytes, but it is seeded, so its totals must be those of the host's run."""
    files, transactions = (1000, 10_000) if LONG else (50, 200)
    script = f"set number {files}\nset transactions {transactions}\nset subdirectories 3\nrun\n"
    reports = []
    for place in directory / "mail", scratch / "mail":
        place.mkdir()
        output = run("postmark", input=f"{script}quit\n", cwd=place)
        assert "Error" not in output
        assert not list(place.iterdir())
        reports.append(re.sub(r"\(.*\)", "", output.partition("Files:")[2]))
    assert "bytes written" in reports[0]
    assert reports[0] == reports[1]


def sqlite(directory, scratch):
    rounds = 100 if LONG else 3
    transaction = """
        BEGIN;
        INSERT INTO t(body) SELECT randomblob(value * 171 % 5000) FROM generate_series(1, 30);
        UPDATE t SET body = randomblob(900) WHERE id % 37 = {0} % 37;
        DELETE FROM t WHERE id % 7 = {0} % 7;
        COMMIT;
        BEGIN; DELETE FROM t WHERE id % 9 = 0; ROLLBACK;
    """
    work = "CREATE TABLE t(id INTEGER PRIMARY KEY, body); CREATE INDEX sizes ON t(length(body));"
    work += "".join(map(transaction.format, range(rounds))) + "VACUUM;"
    totals = "SELECT count(*), sum(length(body)) FROM t;"
    expected = run("sqlite3", "-bail", input=work + totals)
    for mode in "delete", "wal":
        database = directory / f"{mode}.db"
        output = run("sqlite3", "-bail", database, input=f"PRAGMA journal_mode = {mode};{work}")
        assert output == f"{mode}\n"
        forget(database)
        assert run("sqlite3", database, f"PRAGMA integrity_check;{totals}") == f"ok\n{expected}"


@contextmanager
def volume(mount, folder, encrypted):
    """Afterwards it must be clean, and mtools must read what the kernel's cache holds."""
    card = Image.create(folder / "card.img", size=(512 if LONG else 40) * MIB, fat=32)
    image, options, key = card, (), folder / "key"
    if encrypted:
        key.write_text("open sesame")
        image, options = encrypt_luks2(card, folder / "luks.img", key), ("--key-file", key)
    with served(mount, image, *options) as mounted:
        yield mounted.path
        seen = tree(mounted.path)
    if encrypted:
        card = decrypt_luks2(image, key)
    card.fsck()
    stored = card.tree()
    assert stored.keys() == seen.keys()
    assert [name for name in seen if stored[name] != seen[name]] == []


WORKLOADS = (fsx, fio, postmark, sqlite) if LONG else (fio, postmark, sqlite)


@pytest.fixture
def workload(request):
    """Compiling fsx takes a minute, which is longer than a mount's watchdog waits."""
    if request.param is fsx:
        fsx_program()
    return request.param


@pytest.mark.parametrize("workload", WORKLOADS, indirect=True)
def test_on_a_plain_volume(mount, tmp_path, workload):
    with volume(mount, tmp_path, encrypted=False) as directory:
        workload(directory, tmp_path)


@pytest.mark.parametrize("workload", WORKLOADS if LONG else [fio], indirect=True)
def test_behind_luks(mount, tmp_path, workload):
    """Here all data goes through shared memory."""
    with volume(mount, tmp_path, encrypted=True) as directory:
        workload(directory, tmp_path)
