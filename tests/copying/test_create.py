"""`create`. Each format's own tools, and sfdisk, judge what it makes."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from copying.folders import PLAIN, TIME, contents, everything, make_plain, make_system
from support import ENVIRONMENT, LONG, MIB, Baklava, Image, tool

CREATE = "create", "--accel", "tcg"
CHECKERS = {"vfat": ("fsck.fat", "-n"), "exfat": ("fsck.exfat", "-n")}


def identify(volume) -> dict[str, str]:
    """It has been checked too."""
    lines = tool("blkid", "--probe", "--no-encoding", volume).decode()
    words = lines.partition(": ")[2].split('"')
    found = {key.strip(" ="): value for key, value in zip(words[:-1:2], words[1::2], strict=True)}
    tool(*CHECKERS.get(found["TYPE"], ("e2fsck", "-fn")), volume)
    return found


@pytest.mark.parametrize(
    ("options", "volume", "partition_type"),
    [
        ("fat12 --table mbr", "FAT12", "1"),
        ("fat16 --table mbr", "FAT16", "e"),
        ("fat32 --table mbr", "FAT32", "c"),
        ("fat32 --efi", "FAT32", "C12A7328-F81F-11D2-BA4B-00A0C93EC93B"),
        ("exfat --table mbr", "exfat", "7"),
        ("ext3 --table gpt", "ext3", "0FC63DAF-8483-4772-8E79-3D69D8477DE4"),
    ],
)
def test_a_volume_in_a_partition(baklava, tmp_path, options, volume, partition_type):
    disk = tmp_path / "a disk, new.img"
    run = baklava(
        *CREATE, disk, "--size", "40M", "--label", "MY DISK", "--format", *options.split()
    )
    assert not run.stderr
    assert disk.stat().st_size == 40 * MIB and disk.stat().st_blocks * 512 < 2 * MIB
    checked = subprocess.run(["sfdisk", "--verify", disk], env=ENVIRONMENT, capture_output=True)
    assert b"No errors detected" in checked.stdout and not checked.stderr
    [found] = json.loads(tool("sfdisk", "--json", disk))["partitiontable"]["partitions"]
    assert (found["start"], found["type"]) == (2048, partition_type)
    assert found["size"] >= 38 * 2048
    (tmp_path / "volume").write_bytes(disk.read_bytes()[MIB:][: found["size"] * 512])
    told = identify(tmp_path / "volume")
    assert volume in (told["TYPE"], told.get("VERSION")) and told["LABEL"] == "MY DISK"


def test_a_root_file_system_comes_back_the_same(baklava, tmp_path):
    tree = make_system(tmp_path / "tree")
    options = "--format", "ext4", "--size", "1T", "--from", tree
    assert not baklava(*CREATE, "root.img", *options).stderr
    assert (tmp_path / "root.img").stat().st_blocks * 512 < 64 * MIB
    tool("e2fsck", "-fn", tmp_path / "root.img")
    assert not baklava("get", "--accel", "tcg", "root.img", "/", "out").stderr
    assert everything(tmp_path / "out") == everything(tree)


def test_a_volume_in_a_container(baklava, tmp_path):
    tree, disk = make_plain(tmp_path / "tree"), tmp_path / "disk.qcow2"
    baklava(*CREATE, disk, "--format", "fat", "--size", "64M", "--from", tree)
    tool("qemu-img", "check", "-f", "qcow2", disk)
    tool("qemu-img", "convert", disk, (card := Image(tmp_path / "raw")).path)
    card.fsck()
    assert card.tree().keys() == contents(tree).keys()
    baklava(*CREATE, disk, "--format", "qcow2", "--size", "5G", "--force")
    assert json.loads(tool("qemu-img", "info", "--output=json", disk))["virtual-size"] == 5 << 30


def disturb(command: subprocess.Popen):
    """Stops the proxy or its QEMU for moments, as a busy machine would."""
    chance = random.Random(command.pid)
    while command.poll() is None:
        time.sleep(0.003)
        try:
            victim = command.pid
            for _ in range(chance.choice([1, 2])):
                victim = int(Path(f"/proc/{victim}/task/{victim}/children").read_text().split()[0])
            handle = os.pidfd_open(victim)
        except (OSError, IndexError):
            continue
        with os.fdopen(handle), contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGSTOP)
            time.sleep(chance.random() * 0.006)
            signal.pidfd_send_signal(handle, signal.SIGCONT)


@pytest.mark.parametrize("options", ["fat32 --efi", "exfat", "ext4 --table mbr"])
def test_the_same_bytes_each_time(tmp_path, options):
    sizes = PLAIN | {f"Mixed {n // 2}/{n}": n % 2 * 300_000 + 5 for n in range(12)}
    digests = set()
    for number in range(10 if LONG else 2):
        order = random.Random(number).sample(sorted(sizes), len(sizes))
        tree = make_plain(tmp_path / f"tree{number}", {name: sizes[name] for name in order})
        with (tree / "zeros").open("wb") as file:  # Made just now, and only in one as a hole.
            file.write(bytes(MIB)) if number % 2 else file.truncate(MIB)
        disk = tmp_path / f"disk{number}.img"
        zone = ["Asia/Kathmandu", "America/Los_Angeles"][number % 2]
        arguments = disk, "--size", "64M", "--from", tree, "--format", *options.split()
        environment = ENVIRONMENT | {"TZ": zone, "SOURCE_DATE_EPOCH": str(TIME + 50)}
        with subprocess.Popen([*Baklava.COMMAND, *CREATE, *arguments], env=environment) as command:
            if number:
                disturb(command)
        assert command.returncode == 0
        digests.add(tool("cksum", disk).split()[0])
    assert len(digests) == 1


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_image(baklava, tmp_path):
    tree = make_plain(tmp_path / "tree", {"large": 3 * MIB})
    disk = tree / "disk.img"  # It must not be copied into itself.
    disk.write_text("precious")
    command = *CREATE, disk, "--format", "fat", "--from", tree, "--size"
    assert "--force" in baklava(*command, "8M", status=2).stderr
    run = baklava(*command, "2M", "--force", status=1)
    assert "large: No space left" in run.stderr and "was left as it was" in run.stderr
    assert disk.read_text() == "precious"
    assert len(list(tree.iterdir())) == 3
    serials = set()
    for _ in range(2):
        baklava(*command, "8M", "--force")
        serials.add(identify(disk)["UUID"])
    assert len(serials) == 2
    assert Image(disk).tree().keys() == {"large", "nothing here"}


def test_an_interruption_leaves_nothing(tmp_path):
    (tmp_path / "tree").mkdir()
    tool("truncate", "--size", "3G", tmp_path / "tree/video")
    command = [*Baklava.COMMAND, *CREATE, "a.img", "--format=fat", "--size=4G", "--from=tree"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT) as create:
        while create.poll() is None and time.sleep(0.002) is None:
            with contextlib.suppress(FileNotFoundError):
                if any(each.stat().st_blocks > 8192 for each in tmp_path.glob(".*")):
                    create.terminate()
                    break
    assert create.returncode == 143
    assert [path.name for path in tmp_path.iterdir()] == ["tree"]


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--format ntfs --size 8M", 2, "choose"),
        ("--format fat --size lots", 2, "--size"),
        ("--format fat --size 0", 2, "--size"),
        ("--format fat --size 8M --from absent", 2, "not a folder"),
        ("--format ext4 --size 8M --efi", 2, "--efi"),
        ("--format qcow2 --size 8M --label X", 2, "an empty disk"),
        ("--format fat --size 8M --label TWELVE_CHARS", 1, "label"),
        ("--format fat --size 1M --table gpt", 1, "too small for a partition table"),
        ("--format exfat --size 3T --table mbr", 1, "--table gpt"),
    ],
)
def test_a_refusal_leaves_nothing(baklava, tmp_path, options, status, cause):
    assert cause in baklava(*CREATE, "a.img", *options.split(), status=status).stderr
    assert list(tmp_path.iterdir()) == []
