"""The default stack on a disk: power cuts, and volumes and files of the largest sizes."""

import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import time

from support import ENVIRONMENT, MACHINE, MIB, Image

GIB = 1 << 30
SECTOR = 512
QEMU = "qemu-system-x86_64"
ROUNDS = 5


def record_writes(folder, monkeypatch):
    """Puts QEMU's blklogwrites between the guest and its disk, and gives the log's path."""
    log = folder / "writes.log"
    log.touch()
    logged = (
        "driver=blklogwrites,log-super-update-interval=1,log.driver=file,log.filename=writes.log,"
        "file.driver=file"
    )
    wrapper = folder / "bin" / QEMU
    wrapper.parent.mkdir()
    wrapper.write_text(
        f"#!{sys.executable}\nimport os, sys\nos.chdir({str(folder)!r})\n"
        f"words = [word.replace('format=raw', {logged!r}) for word in sys.argv]\n"
        f"words = [word.replace('if=none,file=', 'if=none,file.filename=') for word in words]\n"
        f"os.execv({shutil.which(QEMU)!r}, words)\n"
    )
    wrapper.chmod(0o755)
    monkeypatch.setitem(ENVIRONMENT, "PATH", f"{wrapper.parent}:{ENVIRONMENT['PATH']}")
    return log


def between_flushes(log):
    """Lists of (offset, sector), from a log in the format of Linux's dm-log-writes."""
    groups = [[]]
    with log.open("rb") as file:
        (entries,) = struct.unpack_from("<Q", file.read(SECTOR), 16)
        for _ in range(entries):
            first, count, flags = struct.unpack_from("<QQQ", file.read(SECTOR))
            groups[-1] += [((first + n) * SECTOR, file.read(SECTOR)) for n in range(count)]
            if flags & 1:
                groups.append([])
    return [group for group in groups if group]


def check_promises(tree, sources):
    """Gives the number of rounds that the tree shows to have been synced."""
    synced = max((n + 1 for n in range(ROUNDS) if f"synced{n}" in tree), default=0)
    assert tree["d/settings"] in sources[synced:]
    for n, source in enumerate(sources[1:]):
        assert tree[f"source{n}"] == source
        assert source.startswith(tree.get(f"new{n}", b""))
        copies = [tree[path] for path in tree if path.endswith(f"/a long name {n}")]
        assert len(copies) <= 1
        assert all(source.startswith(copy) for copy in copies)
        assert n >= synced or tree[f"d/moved {n}/a long name {n}"] == source
    return synced


def test_power_cuts_in_what_the_default_stack_writes(baklava, make_image, tmp_path, monkeypatch):
    rng = random.Random(1)
    sources = [rng.randbytes(rng.randrange(3000, 40_000)) for _ in range(ROUNDS + 1)]
    files = {f"/source{n}": source for n, source in enumerate(sources[1:])}
    card = make_image(files | {"/d/settings": sources[0]}, size=MIB, mkfs=["-s1"])
    before = card.path.read_bytes()
    commands = []
    for n in range(ROUNDS):
        commands += [f"cp /source{n} /new{n}", f"mv /new{n} /d/settings", f"mkdir /made{n}"]
        commands += [f"cp /source{n} '/made{n}/a long name {n}'", f"mv /made{n} '/d/moved {n}'"]
        commands += ["sync", f"touch /synced{n}"]
    with monkeypatch.context() as patch:
        log = record_writes(tmp_path, patch)
        baklava.shell(*commands, options=["--disk", card], timeout=40)

    durable = bytearray(before)
    states = []
    for group in between_flushes(log):
        state = durable.copy()
        for offset, sector in group:
            durable[offset : offset + SECTOR] = sector
            if rng.random() < 0.5:
                state[offset : offset + SECTOR] = sector
        states.append(state)
    assert durable == card.path.read_bytes()
    assert len(states) >= 6 * ROUNDS

    # One boot repairs a dozen of them, each under a server of its own.
    synced = set()
    messages = ""
    for start in range(0, len(states), 12):
        batch = states[start : start + 12]
        text = '[app.shell]\nprogram = "shell"\nroot = "fat0"\n'
        saves = []
        for n, state in enumerate(batch):
            (tmp_path / f"cut{n}.img").write_bytes(state)
            text += f'[server.disk{n}]\ntype = "ramdisk"\nimage = "cut{n}.img"\n'
            text += f'[server.fat{n}]\ntype = "fat"\non = "disk{n}"\n'
            saves += ["--save", f"disk{n}=repaired{n}.img"]
        messages += baklava.shell("ls /", options=[baklava.stack(text), *saves], timeout=40).stderr
        for n in range(len(batch)):
            repaired = Image(tmp_path / f"repaired{n}.img")
            repaired.fsck()
            synced.add(check_promises(repaired.tree(), sources))
    assert synced >= set(range(ROUNDS))
    assert "a rename was finished" in messages


def test_what_was_not_synced_reaches_the_disk_before_long(baklava, make_image):
    card = make_image(size=MIB)
    command = [*baklava.COMMAND, "run", *MACHINE, "--timeout", "60", "--disk", card]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdin=subprocess.PIPE, start_new_session=True
    ) as run:
        try:
            run.stdin.write(b"echo kept > /LATE\n")
            run.stdin.flush()
            entry = b""
            while entry[28:32] != struct.pack("<I", 5):
                assert run.poll() is None
                time.sleep(0.1)
                image = card.path.read_bytes()
                entry = image[image.find(b"LATE       ") :]
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    card = Image(shutil.copy(card, card.path.with_name("unplugged.img")))
    dirty = card.path.read_bytes()

    assert baklava.shell("cat /LATE", options=["--disk", card, "--read-only"]).text == "kept\n"
    assert card.path.read_bytes() == dirty
    run = baklava.shell("cat /LATE", options=["--disk", card])
    assert (run.text, "was repaired" in run.stderr) == ("kept\n", True)
    card.fsck()


def test_reading_a_disk_writes_nothing(baklava, make_image):
    card = make_image({"/d/f": b"text"}, size=40 * MIB, fat=32, mkfs=["-s1"])
    before = card.path.stat().st_mtime_ns
    run = baklava.shell("ls -lR /", "df", "sync", "cat /d/f", options=["--disk", card])
    assert run.text.endswith("text")
    assert card.path.stat().st_mtime_ns == before


def plant_file(image, size, ending):
    """Makes /BIG on an empty FAT32 volume by writing its chain, so that the image stays sparse."""
    with image.path.open("r+b") as file:
        boot = file.read(SECTOR)
        cluster_sectors, reserved, tables = struct.unpack_from("<BHB", boot, 13)
        (table_sectors,) = struct.unpack_from("<I", boot, 36)
        cluster_size = cluster_sectors * SECTOR
        count = -(-size // cluster_size)
        chain = struct.pack(f"<{count}I", *range(4, count + 3), 0x0FFFFFFF)
        for table in range(tables):
            os.pwrite(file.fileno(), chain, (reserved + table * table_sectors) * SECTOR + 3 * 4)
        root = (reserved + tables * table_sectors) * SECTOR
        os.pwrite(file.fileno(), struct.pack("<11sB14xHI", b"BIG".ljust(11), 0x20, 3, size), root)
        os.pwrite(file.fileno(), ending, root + cluster_size + size - len(ending))


def test_the_largest_file_on_32_gib_in_128_mib(baklava, make_image):
    card = make_image(size=32 * GIB, fat=32)
    largest = 4 * GIB - 1
    plant_file(card, largest - 1, b"the end")
    card.add({"/X": b"X"})
    ending = f"dd if=/BIG iflag=skip_bytes skip={largest - 8} status=none"
    put = "dd if=/X of=/BIG conv=notrunc status=none oflag="
    commands = [ending, f"{put}seek_bytes seek={largest - 4}", f"{put}append", ending]
    options = ["--disk", card, "--memory", "128MiB"]

    run = baklava.shell(*commands, f"{put}append", options=options, status=1, timeout=60)

    assert run.text == "the end" + "the XndX"
    assert "File too large" in run.stderr
    assert baklava.shell(ending, options=options).text == "the XndX"
    assert str(largest).encode() in card.mtools("mdir", "::/BIG")


def test_the_default_stack_mounts_without_reading_the_table(baklava, make_image):
    card = make_image(size=32 * GIB, fat=32)
    served = baklava.shell("ls /", "stats", options=["--disk", card]).text.splitlines()
    [disk] = (line.split() for line in served if line.startswith("disk "))
    assert int(disk[2]) < 2 * MIB
