"""The host's side of `bench --vs linux`. No test needs Linux's kernel, or the network."""

import lzma
import os
import struct
import subprocess

import pytest

from baklava.errors import BaklavaError
from baklava_measure import suites
from baklava_measure.linux import comparison, machine, package
from baklava_measure.linux.machine import Run
from baklava_measure.workloads import Trial, Volume, Workload

NAME = "linux-image-9.9-1-amd64"
WORKLOAD = Workload("files", "files", [Trial("stat", "stat,size=1")], Volume())
RUNS = [Run("vfat", WORKLOAD), Run("fuse", WORKLOAD)]


def make_package(folder, files):
    control = f"Package: {NAME}\nVersion: 1\nArchitecture: amd64\nMaintainer: -\nDescription: -\n"
    for name, data in {**files, "DEBIAN/control": control.encode()}.items():
        (folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "tree" / name).write_bytes(data)
    command = ["dpkg-deb", "--nocheck", "-Zgzip", "-b", folder / "tree", folder / "kernel.deb"]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "kernel.deb"


def bzimage(kernel):
    payload = lzma.compress(kernel) + struct.pack("<I", len(kernel))
    header = bytearray(3 * 512 + 40)
    header[0x1F1] = 2
    struct.pack_into("<II", header, 0x248, 40, len(payload))
    return bytes(header) + payload + b"decompressor"


@pytest.fixture
def fake_apt(tmp_path, monkeypatch):
    """Takes the body of apt-get, a shell script."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(download):
        depends = f"printf 'linux-image-amd64\\n  Depends: {NAME}\\n'"
        for name, body in {"apt-cache": depends, "apt-get": download}.items():
            (folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (folder / name).chmod(0o755)

    return install


def test_the_kernel_is_fetched_once_and_unpacked(tmp_path, fake_apt):
    files = {
        "boot/vmlinuz-9.9": bzimage(b"the kernel"),
        "lib/modules/9.9/fat.ko": b"plain",
        "usr/lib/modules/9.9/vfat.ko.xz": lzma.compress(b"packed"),
        "lib/modules/9.9/ntfs.ko": b"unwanted",
    }
    fake_apt(f'[ "$*" = "download {NAME}" ] && cp "{make_package(tmp_path, files)}" .')
    folder = package.fetch(tmp_path / "my caché")
    found = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert found == {"vmlinux": b"the kernel", "fat.ko": b"plain", "vfat.ko": b"packed"}
    fake_apt("exit 1")
    assert package.fetch(tmp_path / "my caché") == folder


@pytest.mark.parametrize(
    ("files", "download", "cause"),
    [
        ({}, "echo 'E: 404' >&2; exit 100", "E: 404\n.*apt-get update"),
        ({}, "echo junk > kernel.deb", "can't unpack"),
        ({}, 'cp "{}" .', "holds no kernel"),
        ({"boot/vmlinuz-9.9": b"short"}, 'cp "{}" .', "can't unpack"),
    ],
)
def test_a_failed_fetch_leaves_no_cache(tmp_path, fake_apt, files, download, cause):
    fake_apt(download.format(make_package(tmp_path, files)))
    with pytest.raises(BaklavaError, match=cause):
        package.fetch(tmp_path / "cache")
    assert not list(tmp_path.glob("cache/*/*"))


def unpack_cpio(data):
    files, position = {}, 0
    while "TRAILER!!!" not in files:
        assert data[position : position + 6] == b"070701"
        size, name_size = (int(data[position + at :][:8], 16) for at in (54, 94))
        start = (position + 110 + name_size + 3) & ~3
        files[data[position + 110 :][: name_size - 1].decode()] = data[start : start + size]
        position = (start + size + 3) & ~3
    assert position == len(data)
    return files


@pytest.fixture
def archive(tmp_path):
    """The files of the initramfs, where only some of the modules aren't built in."""
    for name in ("init", "passthrough", "workload", "jobs", "brd.ko", "ext4.ko", "virtio_blk.ko"):
        (tmp_path / name).write_text(f"<{name}")
    return lambda runs: unpack_cpio(machine.archive(runs, tmp_path, tmp_path, tmp_path / "disk"))


def test_linux_gets_the_same_volume_and_arguments(tmp_path, archive):
    files = archive(RUNS)
    assert files["init"] == b"<init"
    assert files["script"].decode().splitlines() == [
        "load /brd.ko rd_size=65536",
        "fill /dev/ram0 /volume0",
        "vfat /dev/ram0 /workload stat,size=1",
        "fill /dev/ram1 /volume1",
        "fuse /dev/ram1 /workload stat,size=1",
    ]
    filled = bytearray(64 << 20)
    for offset, page in struct.iter_unpack("<q4096s", files["volume1"]):
        filled[offset : offset + 4096] = page
    WORKLOAD.volume.make(tmp_path / "ours.img")
    same = filled == (tmp_path / "ours.img").read_bytes()
    assert same


def test_a_virtio_disk_holds_its_volume_itself(tmp_path, archive):
    (workload,) = suites.plan(["jobs-virtio"], quick=False, only=["save"])
    (tmp_path / "virtio.ko").write_bytes(b"\0depends=virtio_blk,ext4\0")
    assert archive([Run("ext4", workload)])["script"].decode().splitlines() == [
        "load /virtio_blk.ko ",
        "load /ext4.ko ",
        "load /virtio.ko ",
        "ext4 /dev/vda /jobs once / save",
    ]
    subprocess.run(["e2fsck", "-fn", tmp_path / "disk"], check=True, capture_output=True)


def test_fuse_runs_only_the_plain_warm_operations():
    workloads = suites.plan(["files", "postmark", "scaling"], quick=False)
    runs = comparison.plan(workloads, quick=False)
    assert [run.workload for run in runs if run.file_system == "vfat"] == workloads[:-1]
    (fuse,) = (run.workload for run in runs if run.file_system == "fuse")
    assert fuse.volume.aligned
    assert not any(trial.cold for trial in fuse.cases)
    assert {"read", "write", "stat", "open_close", "open_read_close"} < {t.op for t in fuse.cases}


def test_a_quick_run_spares_linux_the_long_names():
    runs = comparison.plan(suites.plan(["files", "postmark"], quick=True), quick=True)
    ops = {trial.op for run in runs for trial in run.workload.cases}
    assert "transaction" in ops
    assert "create_5000" not in ops


def console(*figures):
    parts = (
        f"ticks_per_ms {rate}\r\n... 1 of 2\r\nstat,size=1 {ticks}\r\n" for rate, ticks in figures
    )
    return "[ 0.1] a message\r\n" + "".join(parts) + "[ 9.9] reboot: Restarting system\r\n"


def test_rows_come_from_the_two_consoles():
    counted, timed = console((10**6, 50), (10**6, 700)), console((2000, 6), (4000, 100))
    rows = comparison.rows(RUNS, counted, timed)
    assert [(row.system, row.op, row.mode, row.instructions, row.ns) for row in rows] == [
        ("linux-vfat", "stat", None, 50, 3000),
        ("linux-fuse", "stat", None, 700, 25000),
    ]


@pytest.mark.parametrize("ending", ["mount: No such device", "ticks_per_ms 5\r\nwrong bytes"])
def test_a_boot_that_stops_early_says_why(ending):
    machine.check_finished(console((5, 5)) + machine.FINISHED)
    with pytest.raises(BaklavaError, match=ending.splitlines()[-1]):
        machine.check_finished(console((5, 5)) + ending)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ipc", "--vs", "linux"], "Linux runs only the jobs, sqlite, files, postmark, queues and"),
        (["--vs", "plan9"], "plan9"),
        (["postmark", "--only", "stat"], "no operation 'stat' here; choose from transaction"),
    ],
)
def test_bad_usage_is_refused(baklava, arguments, cause):
    assert cause in baklava("bench", *arguments, status=2).stderr
