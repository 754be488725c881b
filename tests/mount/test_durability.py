"""What was synced on a mount is on the device, and outlives the death of the proxy."""

import errno
import mmap
import os
import random
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from mount.served import LONG, PATIENCE, served, tree
from support import MIB

BLOCK = 4096
BLOCKS = 64


def contents(number):
    generator = random.Random(number)
    return generator.randbytes(generator.randrange(1, 60_000))


def write_synced(path, data, mode="wb", offset=0):
    with path.open(mode) as file:
        file.seek(offset)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


class Workload:
    """Each step makes a file, overwrites a block, replaces a file, and leaves work unsynced."""

    def __init__(self):
        self.done = 0  # The steps up to this one were synced.

    @staticmethod
    def block(step):
        return step.to_bytes(4) * (BLOCK // 4)

    def run(self, top, started: threading.Event):
        first = self.done + 1
        while True:
            step = self.done + 1
            write_synced(top / f"kept/file {step}", contents(step))
            write_synced(top / "blocks", self.block(step), "r+b", step % BLOCKS * BLOCK)
            write_synced(top / "draft", contents(step))
            (top / "draft").rename(top / "state")
            write_synced(top / "state", b"", "ab")
            self.done = step
            (top / f"unsynced {step % 3}").write_bytes(b"u" * 70_000)
            (top / f"unsynced {(step + 1) % 3}").unlink(missing_ok=True)
            if step > first:
                started.set()

    def check(self, files):
        for step in range(1, self.done + 1):
            assert files[f"kept/file {step}"] == contents(step), step
        assert files["state"] in (contents(self.done), contents(self.done + 1))
        for step in range(max(1, self.done + 2 - BLOCKS), self.done + 1):
            assert files["blocks"][step % BLOCKS * BLOCK :][:BLOCK] == self.block(step), step
        for name, data in files.items():
            if name.startswith("unsynced"):
                assert set(data) <= set(b"u\0"), name


def kill_under_a_writer(mount, make, *options):
    """Gives the image that `make` made of some files, unmounted cleanly, and its workload."""
    files = {"/kept": None, "/blocks": bytes(BLOCKS * BLOCK), "/state": contents(0)}
    card, workload = make(files), Workload()
    moments = random.Random(1)
    for _ in range(50 if LONG else 2):
        mounted, started = mount(card, *options), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            try:
                workload.check(tree(mounted.path))
                job = pool.submit(workload.run, mounted.path, started)
                job.add_done_callback(lambda _, started=started: started.set())
                assert started.wait(PATIENCE)
                with pytest.raises(TimeoutError):
                    job.result(moments.uniform(0, 0.1))
            finally:
                mounted.proxy.send(signal.SIGKILL)
        assert job.exception().errno in (errno.ENOTCONN, errno.ECONNABORTED)
        assert mounted.proxy.ends() and mounted.qemu.ends()
        mounted.unmount(status=3)
    with served(mount, card, *options) as mounted:
        workload.check(tree(mounted.path))
    return card, workload


def test_synced_data_outlives_the_proxy(mount, make_image):
    card, workload = kill_under_a_writer(mount, lambda files: make_image(files, size=64 * MIB))
    card.fsck()
    workload.check(card.tree())


@contextmanager
def traced(pid, image, log):
    """Logs a process's writes to the image and its flushes, each before the call returns."""
    calls = "-e", "trace=/^pwrite,fsync,fdatasync", "-e", "status=successful"
    command = ["strace", "-f", *calls, "-P", image, "-o", log, "-p", str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as strace:
        try:
            greeting = strace.stderr.readline()
            if "Operation not permitted" in greeting:
                pytest.skip(f"may not trace the proxy: {greeting}")
            assert "attached" in greeting
            yield
        finally:
            strace.terminate()


def test_syncing_an_overwrite_flushes_the_image(mount, make_image, tmp_path):
    """The proxy overwrites by itself, so the guest may have nothing of its own to flush."""
    card, log = make_image({"/file": bytes(BLOCK)}), tmp_path / "calls"

    def by_call(sync):
        return lambda file, text: (os.pwrite(file, text, 0), sync(file))

    def by_flag(flag):
        return lambda file, text: os.pwritev(file, [text], 0, flag)

    def by_mapping(file, text):
        with mmap.mmap(file, BLOCK) as shared:
            shared[: len(text)] = text
            shared.flush()

    ways = by_call(os.fsync), by_call(os.fdatasync), by_flag(os.RWF_DSYNC), by_mapping
    with (
        served(mount, card) as mounted,
        traced(mounted.proxy.pid, card.path.resolve(), log),
        (mounted.path / "file").open("r+b") as file,
    ):
        # Twice, since the first writes also change the file's time.
        for number, way in enumerate(ways * 2):
            marker = f"marker {number}"
            way(file.fileno(), marker.encode())
            assert re.search(rf"pwrite.*{marker}(.*\n)+.*f(data)?sync\(", log.read_text()), number
    card.fsck()
    assert card.read("/file").startswith(marker.encode())
