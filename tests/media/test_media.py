"""The shell's `disks`, `open` and `close`, on disks that no stack file names."""

import hashlib
import os
import pty
import random
import subprocess
import tarfile

import pytest

from disk.test_disk import app, boot, devices, drive
from luks_volumes import decrypt_luks2, encrypt_luks2
from shell.test_terminal import Terminal
from support import AFTER_KILLS, ENVIRONMENT, MACHINE, MIB, Image, outlives_a_task, tool
from tests.partition.disks import cut_out, partitioned

PHOTO = random.Random(1).randbytes(300_000)
TABLE = """
label: gpt
start=2048, size=8192
start=10240, size=8192
start=18432, size=8192
start=26624, size=2048
"""


def attach(**disks):
    return [word for bus, path in disks.items() for word in ("--attach", f"{bus}={path}")]


def rows(lines):
    """Those of a listing, by name, with single spaces."""
    return {line.split()[0]: " ".join(line.split()[1:]) for line in lines}


@pytest.fixture
def card(make_image):
    return make_image({"/DCIM/a.jpg": PHOTO}, mkfs=["-n", "MY CARD"])


@pytest.fixture
def disk(make_image, tmp_path):
    """Two FAT partitions, one of ext4, and one of NTFS."""
    first = make_image({"/one": b"1\n"}, size=4 * MIB, mkfs=["-n", "FIRST"])
    second = make_image(size=4 * MIB)
    tool("mkfs.ext4", "-q", "-L", "root\x1b[2J", tmp_path / "ext.img", "4M")
    volumes = {1: first, 5: second, 9: tmp_path / "ext.img", 13: b"\xeb\x52\x90NTFS    "}
    return partitioned(tmp_path / "disk.img", TABLE, volumes)


def test_listing_and_reading_write_nothing(baklava, card, disk, tmp_path):
    (small := tmp_path / "sd.img").write_bytes(bytes(4 * MIB))
    tool("mkfs.exfat", "-L", "Été", small)
    with tarfile.open(archive := tmp_path / "a.tar", "w") as made:
        made.add(card.path, "card.img")
    before = [path.read_bytes() for path in (card.path, disk, archive, small)]
    refusals = {
        "echo x > /media/ahci0/new": "Read-only file system",
        "open ahci0": "ahci0 is open already, as /media/ahci0",
        "open -w nvme0p2": "nvme0 is open read-only",
        "open nvme0p4": "nvme0p4 is NTFS, which Baklava does not open",
        "open nvme0p9": "the disk has nvme0p1, nvme0p2, nvme0p3, nvme0p4",
        "open nvme0": "say which partition of nvme0 to open",
        "open --salvage nvme0p3": "has no --salvage",
        "open -w virtio0": "holds tar, which opens only for reading",
        "open nvme1": "there is no disk 'nvme1'",
        "open fat": "there is no disk 'fat'",
        "close virtio0": "'virtio0' is not open",
        "rmdir /media/ahci0": "Device or resource busy",
        "cd /media/ahci0/DCIM; close ahci0; cd /": "the working directory is in /media/ahci0",
    }
    steps = ["stack > /before", "open ahci0", "open nvme0p1", "sha256sum /media/ahci0/DCIM/a.jpg"]
    after = ["disks | cat", "close /media/ahci0/ nvme0", "ls /media", "stack | cmp - /before"]
    options = attach(virtio=archive, ahci=card, nvme=disk, sd=small)
    run = baklava.script(*options, steps=steps, refusals=refusals, after=after)
    assert run.status == 0
    assert run.lines[:3] == [
        "ahci0 is read-only at /media/ahci0",
        "nvme0p1 is read-only at /media/nvme0p1",
        f"{hashlib.sha256(PHOTO).hexdigest()}  /media/ahci0/DCIM/a.jpg",
    ]
    assert rows(run.lines[3:-2]) == {
        "NAME": "SIZE FORMAT LABEL STATE MODEL",
        "virtio0": "17M tar - - -",
        "ahci0": "16M fat16 'MY CARD' read-only at /media/ahci0 'QEMU HARDDISK'",
        "nvme0": "24M partitions - - 'QEMU NVMe Ctrl'",
        "nvme0p1": "4.0M fat12 FIRST read-only at /media/nvme0p1 -",
        "nvme0p2": "4.0M fat12 - - -",
        "nvme0p3": "4.0M ext4 'root'$'\\033''[2J' - -",
        "nvme0p4": "1.0M ntfs - - -",
        "sd0": "4.0M exfat Été - 'QEMU!'",
    }
    assert run.lines[-2:] == [f"{x} is closed, and safe to remove" for x in ("ahci0", "nvme0")]
    assert [path.read_bytes() for path in (card.path, disk, archive, small)] == before


def test_writing_changes_only_the_partition_that_was_named(baklava, card, disk):
    before = disk.read_bytes()
    steps = ["open -w nvme0p2", "open nvme0p1", "open virtio0", "open --raw nvme0"]
    steps += ["cp -r /media/virtio0/DCIM /media/nvme0p1/one /media/nvme0p2", "close nvme0p2"]
    steps += ["head -c 520 /media/nvme0 | tail -c 8; echo", "open -w --raw nvme0p4"]
    steps += ["open -w nvme0p3", "truncate -s 8K /media/nvme0p3/holes"]
    steps += ["cp /media/virtio0/DCIM/a.jpg /media/nvme0p3"]  # It stays open until the run ends.
    steps += [f"cp /media/nvme0p3/{name} /media/nvme0p4" for name in ("a.jpg", "holes")]
    steps += [f"echo raw | dd of=/media/nvme0p4 bs=4 seek={at} status=none" for at in (1, 0)]
    refusals = {
        "touch /media/nvme0p1/one": "Read-only file system",
        "echo x | dd of=/media/nvme0 conv=notrunc status=none": "Read-only file system",
        "truncate -s 0 /media/nvme0p4": "Invalid argument",
        "rm /media/nvme0p4": "Device or resource busy",
        "ls /media/nvme0p2": "No such file or directory",
        "sleep 60 < /media/nvme0p1/one & close nvme0p1; kill %1; wait": "in use by",
    }
    run = baklava.script(*attach(virtio=card, nvme=disk), steps=steps, refusals=refusals)
    assert run.status == 0
    assert run.lines[4:6] == ["nvme0p2 is closed; still open: nvme0p1, nvme0", "EFI PART"]
    second = Image(cut_out(disk, 5, 4))
    second.fsck()
    assert second.tree() == {"DCIM": None, "DCIM/a.jpg": PHOTO, "one": b"1\n"}
    tool("e2fsck", "-fn", third := cut_out(disk, 9, 4))
    assert tool("debugfs", "-R", "cat a.jpg", third) == PHOTO
    after = disk.read_bytes()
    assert after[: 5 * MIB] == before[: 5 * MIB]
    written = b"raw\nraw\n".ljust(8192, b"\0") + PHOTO[8192:]
    assert after[13 * MIB :] == written + before[13 * MIB + len(PHOTO) :]


def test_a_disk_ends_where_its_image_does(baklava, tmp_path):
    """QEMU's devices are longer, and read as zeros there."""
    sizes = {"ahci0": 1001, "ahci6": 2002, "sd0": 3 * MIB, "usb1": 4004}
    options, commands = [], []
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(bytes(size))
        options += ["--attach", f"{name[:-1]}={tmp_path / name}"]
        commands += [f"open --raw {name} > /dev/null; wc -c < /media/{name}"]
    assert baklava.shell(*commands, options=options).lines == [str(x) for x in sizes.values()]


def test_luks_asks_and_a_damaged_card_is_salvaged(baklava, make_image, tmp_path):
    (key := tmp_path / "key").write_bytes(b"open sesame")
    locked = encrypt_luks2(make_image({"/secret": b"s\n"}, size=4 * MIB), tmp_path / "l.img", key)
    damaged = make_image({"/kept": b"k\n"}, size=40 * MIB, fat=32)
    damaged.poke(0, bytes(512))
    typed = "open -w nvme0\nwrong\nopen sesame\nopen --salvage virtio0\n"
    typed += "cat /media/nvme0/secret; cp /media/virtio0/kept /media/nvme0; close nvme0\n"
    typed += "open nvme0\n\x03stack | grep -c nvme\ntrue\n"
    run = baklava("run", *attach(nvme=locked, virtio=damaged), input=typed.encode())
    assert run.lines[2:] == ["s", "nvme0 is closed, and safe to remove", "0"]
    assert run.stderr.count("Passphrase for nvme0.crypt: ") == 3
    assert "open: cannot open nvme0" in run.stderr
    plain = decrypt_luks2(locked, key)
    plain.fsck()
    assert plain.tree() == {"secret": b"s\n", "kept": b"k\n"}


def test_a_terminal_does_not_show_the_passphrase_of_a_batch(baklava, make_image, tmp_path):
    (key := tmp_path / "key").write_bytes(b"sesame")
    locked = encrypt_luks2(make_image(size=MIB), tmp_path / "l.img", key)
    ours, theirs = pty.openpty()
    command = [*baklava.COMMAND, "run", *MACHINE, "--timeout", "60", "--attach", locked]
    command += ["-c", "echo; open virtio0"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=ENVIRONMENT, **ends) as process:
        os.close(theirs)
        terminal = Terminal(ours, process)
        terminal.type("", until="virtio0.crypt: ")
        terminal.press("sesame\n")
        shown = b""
        while b"/media/virtio0" not in shown:
            shown += os.read(ours, 100)
    os.close(ours)
    assert (process.returncode, b"sesame" in shown) == (0, False)


def test_a_stack_file_keeps_its_disk_and_its_rules(baklava, card, make_image):
    stack = baklava.stack("""
        server.own = { type = "disk" }
        server.fat = { type = "fat", on = "own" }
        server.home = { type = "view", mounts = { "/" = "fat" }, media = "/mnt//disks/" }
        app.shell = { program = "shell", root = "guard" }
        app.guest = { program = "shell", root = "guard", operator = false, args = ["-c", "true"] }
        [server.guard]
        type = "access"
        on = "home"
        rules = [
          { app = "guest", path = "/mnt/disks/*/DCIM/**", allow = [] },
          { path = "/**", allow = ["read", "write"] },
        ]
    """)
    own = make_image({"/mnt/disks/mine": b"m\n"})
    refusals = {
        "open virtio0": "virtio0 is in use by the stack's own server own",
        "as guest disks": "only an operator",
        "as guest close virtio1": "only an operator",
        "as guest cat /mnt/disks/virtio1/dcim/A.JPG": "Permission denied",
    }
    steps = ["ls /mnt/disks; ls /mnt/disks; ls /mnt/disks/virtio1 2> /dev/null", "open virtio1"]
    after = ["ls /mnt/disks", "wc -c /mnt/disks/virtio1/DCIM/a.jpg", "disks"]
    options = stack, "--disk", own, "--attach", card
    run = baklava.script(*options, steps=steps, refusals=refusals, after=after)
    assert run.lines[2:6] == [
        "virtio1 is read-only at /mnt/disks/virtio1",
        *("mine", "virtio1", "300000 /mnt/disks/virtio1/DCIM/a.jpg"),
    ]
    assert rows(run.lines[6:])["virtio0"] == "16M - - in use by own -"


@outlives_a_task
def test_added_servers_are_restarted_and_leave_nothing_behind(baklava, card):
    names = "nvme0", "nvme0.cache", "nvme0.fat", "media"
    kills = [f"kill {name}; cmp /media/nvme0/DCIM/a.jpg /media/nvme0/copy" for name in names]
    commands = ["open -w nvme0", "cp /media/nvme0/DCIM/a.jpg /media/nvme0/copy; sync", *kills]
    commands += ["close nvme0", *["open nvme0 > /dev/null; close nvme0 > /dev/null"] * 17]
    commands += ["open nvme0 > /dev/null & kill -KILL %1; wait", "close nvme0 || true"]
    commands += ["open -w nvme0", "echo late > /media/nvme0/late; kill nvme0.cache"]
    run = baklava.shell(*commands, "close nvme0", options=attach(nvme=card), status=AFTER_KILLS)
    # On a slow host the cache may have written back in time.
    assert ("close: nvme0 is closed, but not cleanly" in run.stderr) == (run.status == 1)
    card.fsck()
    assert card.read("/copy") == PHOTO


def test_a_view_keeps_nothing_of_a_closed_volume(card):
    servers = {
        "root": {"type": "scratch"},
        "media": {"type": "view", "mounts": {"/": "root"}, "media": "/media"},
    }
    apps = {
        "shell": {"program": "shell", "root": "media"},
        "gauge": app("media", ["viewheap:1", "viewheap:2"], operator=True),
    }
    again = ["open --raw virtio0; ls /media; close virtio0; ls /media"] * 3
    commands = [*again, "mkdir /1; sleep 0.3", *again, "mkdir /2; sleep 0.3"]
    qemu = drive("card", card) + devices("virtio-blk-pci,drive=card")
    run = boot(servers, apps, qemu, commands=commands)
    earlier, later = (int(line.split()[0]) for line in run.lines if "viewheap" in line)
    assert later <= earlier + 256
    assert (run.status, run.stderr) == (0, "")


@pytest.mark.long
@pytest.mark.parametrize(("memory", "limit"), [([], "memory"), (["--memory", "1GiB"], "room")])
def test_opening_too_much_is_refused(baklava, make_image, tmp_path, memory, limit):
    volumes = dict.fromkeys(range(1, 21), make_image(size=MIB))
    table = "label: gpt\n" + "".join(f"start={2048 * at}, size=2048\n" for at in volumes)
    disk = partitioned(tmp_path / "disk.img", table, volumes)
    commands = "".join(f"open nvme0p{at}\n" for at in volumes)
    commands += "ls /media | wc -l && close nvme0 && open nvme0p20\n"
    run = baklava("run", *attach(nvme=disk), *memory, input=commands.encode())
    refusal = f"open: there is no {limit} for more servers; close a disk first"
    assert set(run.stderr.splitlines()) == {refusal}


def test_a_stack_without_media_says_so(baklava, card):
    assert "a view with the key `media`" in baklava.shell("disks", status=1).stderr
    stack = baklava.stack("""
        server.tmp = { type = "scratch" }
        app.shell = { program = "shell", root = "tmp" }
    """)
    assert "no view with `media`" in baklava("run", stack, "--attach", card, status=2).stderr
    view = 'server.v = { type = "view", mounts = { "/m/usb1" = "tmp" }, media = "/m" }'
    stack.write_text(stack.read_text() + view)
    assert "could hide a disk" in baklava("check", stack, status=2).stderr
