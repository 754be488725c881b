"""A mount whose first guess at the image was wrong comes back from the proxy, and boots again."""

import os
import signal
import subprocess
import tarfile
import time
from pathlib import Path

from support import ENVIRONMENT, Baklava


def test_an_archive_under_another_name_is_mounted_read_only(mount, tmp_path):
    (tmp_path / "name").write_text("inside")
    with tarfile.open(tmp_path / "my files.img", "w") as archive:
        archive.add(tmp_path / "name", "name")

    mounted = mount("my files.img")

    assert (mounted.path / "name").read_text() == "inside"
    assert os.statvfs(mounted.path).f_flag & os.ST_RDONLY
    for process in mounted.proxy, mounted.qemu:  # That file may hold a passphrase.
        held = [os.path.realpath(each) for each in Path(f"/proc/{process.pid}/fd").iterdir()]
        assert not any("next-boot" in name for name in held)
    mounted.unmount()


def test_in_the_foreground_a_card_named_as_an_archive_is_writable(mount_point, make_image):
    card, mounted = make_image(), mount_point()
    card.path = card.path.rename(card.path.with_suffix(".tar"))
    command = [*Baklava.COMMAND, "mount", "--accel", "tcg", "--foreground", card, mounted]
    process = subprocess.Popen(command, env=ENVIRONMENT)
    deadline = time.monotonic() + 60
    while not mounted.is_mounted:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    (mounted.path / "new").write_text("written")

    process.send_signal(signal.SIGTERM)

    assert process.wait(60) == 0
    assert card.read("/new") == b"written"
