"""Real programs on a mounted store, and on a fork of which snapshots are taken meanwhile."""

import random
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from linux_oracle import tree_of
from mount.served import forget, run, served
from mount.test_ext import POPULATE
from mount.test_workloads import WORKLOADS, fsx, fsx_program
from support import MACHINE

pytestmark = pytest.mark.long

HOLES = "punch_hole = 2\nposix_fallocate = 2\n"


@pytest.fixture
def image(fuse, baklava, tmp_path):
    fsx_program()
    baklava("create", *MACHINE, "work.store", "--format", "store", "--size", "600M")
    yield tmp_path / "work.store"
    baklava("scrub", *MACHINE, "work.store")


def test_what_was_written_is_there_for_the_next_mount(mount, image):
    with served(mount, image) as mounted:
        run("sh", "-ec", POPULATE, cwd=mounted.path)
        written = tree_of(mounted.path)
    with served(mount, image, "--read-only") as mounted:
        assert tree_of(mounted.path) == written


@pytest.mark.parametrize("workload", WORKLOADS)
def test_real_programs(mount, tmp_path, image, workload):
    with served(mount, image) as mounted:
        workload(mounted.path, tmp_path)


def test_fsx_on_a_fork_changes_no_snapshot_of_it(mount, baklava, tmp_path, image):
    def read(version):
        forget(top / version / "fsx file")
        return (top / version / "fsx file").read_bytes()

    with served(mount, image, "--branch", "*") as mounted, ThreadPoolExecutor(1) as pool:
        top, first = mounted.path, random.Random(1).randbytes(500_000)
        (top / "main/fsx file").write_bytes(first)
        baklava("branch", top, "fork", "main", "trial")
        job = pool.submit(fsx, top / "trial", tmp_path, HOLES)
        kept, taken = {}, 0
        while not wait([job], timeout=0.1).done:
            name = f"s{taken % 4}"
            if name in kept:
                assert read(name) == kept[name]
                baklava("branch", top, "delete", name)
            baklava("branch", top, "snapshot", "trial", name)
            kept[name], taken = read(name), taken + 1
        job.result()
        print(taken, "snapshots")
        assert taken > len(kept)
        assert read("main") == first
