"""The jobs of apps/bench/jobs, in the order in which it runs them."""

from collections.abc import Iterator
from dataclasses import replace

from ..workloads import Trial, Volume, Workload

ON_RAMDISK, ON_VIRTIO = "jobs", "jobs-virtio"
DISKS = {ON_RAMDISK: "a ramdisk", ON_VIRTIO: "a virtio disk"}

CORE = {
    "create_tree": "Create the tree",
    "list_tree": "List it, with lstat of each name",
    "stat_tree": "stat each file, and as many absent names",
    "read_tree": "Open, fstat, read and close each",
    "save": "Save 100: write, fsync, rename",
    "append_64": "Append 1 MiB by 64 B",
    "read_64": "Read that by 64 B",
    "write_4k": "Write a new 8 MiB by 4 KiB",
    "write_128k": "Write another by 128 KiB",
    "overwrite_4k": "Overwrite the first by 4 KiB, O_WRONLY",
    "read_4k": "Read the first by 4 KiB",
    "read_128k": "Read the other by 128 KiB",
    "remove_tree": "Remove the tree's files",
}
FURTHER = {
    "copy_tree": "Copy a tree",
    "walk_and_remove": "Remove the copy, walking with openat",
    "build": "Build 200 files, with stat between",
    "move_folders": "Make, move and remove 100 folders",
    "root_files": "Create, read and remove 100 in the root",
    "log_lines": "Log 500 lines: fopen, fprintf, fclose",
    "append_to_two": "Append to two files in turn",
    "append_and_sync": "Append and fdatasync 200 times",
    "database": "Read and write 4,000 random records",
}
TITLES = CORE | FURTHER
GROUPS = {"core": CORE, "further": FURTHER}

# Each of these works on files that another job has made.
NEEDS = {
    **dict.fromkeys(list(CORE)[1:], "create_tree"),
    "read_64": "append_64",
    "overwrite_4k": "write_4k",
    "read_4k": "write_4k",
    "read_128k": "write_128k",
    **{job: "copy_tree" for job in FURTHER if job not in ("copy_tree", "root_files")},
}


def _workload(suite: str) -> Workload:
    trials = [Trial(name, name) for name in TITLES]
    workload = Workload(suite, suite, trials, Volume(), program="jobs", virtio=suite == ON_VIRTIO)
    return replace(workload, options=("once", "/"))


def repeating(workload: Workload) -> Workload:
    """The program then runs the jobs a second time, untimed, and compares every byte."""
    return replace(workload, options=("twice", "/")) if workload.program == "jobs" else workload


def on_ramdisk(_quick: bool) -> Iterator[Workload]:
    yield _workload(ON_RAMDISK)


def on_virtio(_quick: bool) -> Iterator[Workload]:
    yield _workload(ON_VIRTIO)
