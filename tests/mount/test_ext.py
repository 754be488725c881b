"""ext volumes on a mount: real programs, and Linux as the judge in both directions."""

import shutil
import signal

import pytest

import linux_oracle
from ext.volumes import fsck, mkfs
from linux_oracle import Disk, tree_of
from mount.served import run, served
from mount.test_workloads import WORKLOADS, fsx_program
from support import MIB, tool

KINDS = (
    "-t ext4 -b 4096",
    "-t ext3 -b 1024",
    "-t ext4 -b 4096 -C 16384 -O bigalloc,inline_data,orphan_file",
)

# Something of everything, in the current directory.
POPULATE = """
mkdir -p many small/deeper shared
for n in $(seq 150); do echo $n > many/a-name-that-is-long-enough-for-an-index-$n; done
rm many/*7; mv many/*-99 small/; echo a > small/b; echo c > small/deeper/d; mv small/deeper many/
seq 400000 > long; ln long twin; ln -s long near; ln -s $(seq -s / 60) far
truncate -s 5000 twin; truncate -s 9000 twin; seq 300000 >> long
for n in 0 3 700 9000 12000 70000; do seq 99 | dd of=sparse bs=4k seek=$n status=none; done
fallocate -p -o 100 -l 20000 sparse
mkfifo pipe; chmod 4751 long; touch -d '2101-02-03 04:05:06.789' small/b
setfattr -n user.short -v 1 long; setfattr -n user.long -v $(seq -s . 150) long
setfacl -m d:u:1234:rwx shared; mkdir shared/below; echo e > shared/f; chmod 640 shared/f
"""


def test_what_was_written_is_there_for_e2fsck_and_the_next_mount(mount, tmp_path):
    image = mkfs(tmp_path / "root.img", 16 * MIB)
    with served(mount, image) as mounted:
        run("sh", "-ec", POPULATE, cwd=mounted.path)
        written = tree_of(mounted.path)
    fsck(image)
    with served(mount, image, "--read-only") as mounted:
        assert tree_of(mounted.path) == written


@pytest.mark.long
@pytest.mark.parametrize("workload", WORKLOADS)
def test_real_programs(mount, tmp_path, workload):
    fsx_program()
    image = mkfs(tmp_path / "root.img", 600 * MIB)
    with served(mount, image) as mounted:
        workload(mounted.path, tmp_path)
    fsck(image)


@linux_oracle.needed
def test_linux_recovers_our_cuts(mount, tmp_path):
    images, trees = [], []
    for number, kind in enumerate(KINDS):
        images.append(mkfs(tmp_path / f"{number}.img", 64 * MIB, kind))
        mounted = mount(images[-1])
        run("sh", "-ec", POPULATE, cwd=mounted.path)
        with (mounted.path / "orphan").open("wb", buffering=0) as orphan:
            orphan.write(bytes(100_000))
            (mounted.path / "orphan").unlink()
            trees.append(tree_of(mounted.path))
            run("sync", mounted.path)
            cut = shutil.copy(images[-1], tmp_path / f"cut{number}.img")
        mounted.proxy.send(signal.SIGKILL)
        images[-1] = cut
        assert b"needs_recovery" in tool("dumpe2fs", "-h", cut)

    found = linux_oracle.boot([Disk(image, "ext4") for image in images])

    assert found.complaints == []
    assert found.trees == trees
    for image in images:
        fsck(image)


@linux_oracle.needed
def test_we_recover_the_cuts_of_linux(mount, tmp_path):
    kinds = [*((kind, "") for kind in KINDS), (KINDS[0], "data=journal")]
    kinds.append(("-t ext4 -O ^metadata_csum", "journal_async_commit,data=writeback"))
    images = [mkfs(tmp_path / f"{n}.img", 64 * MIB, kind) for n, (kind, _) in enumerate(kinds)]
    script = f"""
    for disk in *; do (cd $disk; {POPULATE}) done
    for disk in *; do
        (cd $disk; seq 50000 > orphan; exec 3< orphan; rm orphan
         while :; do mkdir d; seq 9000 > d/a; mv d/a last; rmdir d
         seq 9 >> long; sync long; done) &
    done
    sleep 5; cut_power
    """
    disks = [
        Disk(image, "ext4", options) for image, (_, options) in zip(images, kinds, strict=True)
    ]
    linux_oracle.boot(disks, script)
    copies = [shutil.copy(image, image.with_suffix(".copy")) for image in images]
    theirs = linux_oracle.boot([Disk(copy, "ext4") for copy in copies]).trees

    for image, tree in zip(images, theirs, strict=True):
        for options in ["--read-only"], []:
            with served(mount, image, *options) as mounted:
                assert tree_of(mounted.path) == tree
        fsck(image)


@linux_oracle.needed
def test_what_only_a_fast_commit_holds_is_never_missed(mount, tmp_path):
    image = mkfs(tmp_path / "root.img", 64 * MIB, "-t ext4 -b 4096 -O fast_commit")
    script = "cd 0; echo old > a; sync; echo b > b; sync b; echo new >> a; sync a; cut_power"
    linux_oracle.boot([Disk(image, "ext4", "commit=600")], script)

    refused = mount(image, "--read-only", status=None).run

    assert refused.status != 0
    assert "fast commits" in refused.stderr
