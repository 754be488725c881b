"""Editing both partitions of a Raspberry Pi's card in one mount, as root and as another user."""

import os
import re

import pytest

from ext.volumes import fsck, mkfs
from mount.served import run, served
from mount.test_posix import ADA, as_lone_user, as_root
from partition.disks import cut_out, partitioned
from support import MIB, Image, tool

pytestmark = as_root

SYSTEM = """
    mkdir -p etc/wants home/pi usr/bin dev; mknod dev/null c 1 3
    echo raspberrypi >etc/hostname; echo 'pi:*:' >etc/shadow; echo old >usr/bin/sudo
    chown 0:42 etc/shadow; chmod 640 etc/shadow; chmod 4755 usr/bin/sudo
    chown 1000:1000 home/pi; chmod 700 home/pi; ln usr/bin/sudo usr/bin/sudoedit
"""
EDITS = """
    set -e; umask 022
    touch p1/ssh; sed -i 's/$/ quiet/' p1/CMDLINE.TXT; mv p1/key p2/home/pi/; cp p2/etc/hostname p1
    cd -P p2
    echo kiosk >etc/hostname; touch etc/Hostname; echo new >usr/bin/sudo
    cp -a etc/shadow etc/shadow-; sed -i 's/[*]/secret/' etc/shadow
    ln -s /lib/ssh.service etc/wants/; chown -h 0:0 etc/wants/*; chown 1000:1000 home/pi/key
    ln ../p1/ssh . 2>&1 | grep -c cross-device
    stat -f -c %c ../p1 .; stat -c %t,%T dev/null; cat etc/shadow usr/bin/sudoedit
"""


def owners_in(image, *paths):
    """As debugfs has them."""
    script = "".join(f"stat {path}\n" for path in paths).encode()
    shown = tool("debugfs", "-f", "-", image, input=script).decode()
    found = re.findall(r"Mode: +0*(\d+).*?User: +(\d+) +Group: +(\d+)", shown, re.DOTALL)
    return dict(zip(paths, map(" ".join, found), strict=True))


@pytest.mark.parametrize("user", [0, ADA])
def test_a_card_is_edited_and_keeps_its_owners(mount, mount_point, make_image, tmp_path, user):
    (system := tmp_path / "system").mkdir()
    run("sh", "-ec", SYSTEM, cwd=system, umask=0o022)
    boot = make_image({"/cmdline.txt": b"root=p2\n", "/key": b"ssh"}, size=2 * MIB)
    root = mkfs(tmp_path / "root.img", 8 * MIB, tree=system)
    script = "label: dos\n1MiB,2MiB,c\n3MiB,8MiB,83\n"
    card = partitioned(tmp_path / "pi.img", script, {1: boot, 3: root})

    if user:
        os.chown(card, user, user)
        done = as_lone_user(EDITS, mount_point(), card, "--partition", "all")
        assert (done.returncode, done.stderr) == (0, "")
        shown = done.stdout
    else:
        with served(mount, card, "--partition", "all") as mounted:
            shown = run("sh", "-c", EDITS, cwd=mounted.path)
    assert shown.split() == ["1", "0", "2048", "1,3", "pi:secret:", "new"]

    boot, root = Image(cut_out(card, 1, 2)), cut_out(card, 3, 8)
    boot.fsck()
    fsck(root)
    files = {name.lower(): contents for name, contents in boot.tree().items()}
    assert files == {"ssh": b"", "cmdline.txt": b"root=p2 quiet\n", "hostname": b"raspberrypi\n"}
    expected = {
        "etc/hostname": "644 0 0",
        "etc/Hostname": f"644 {user} {user}",
        "etc/shadow": "640 0 42",
        "etc/shadow-": "640 0 42",
        "etc/wants/ssh.service": "777 0 0",
        "usr/bin/sudoedit": "4755 0 0",
        "home/pi/key": "644 1000 1000",
    }
    assert owners_in(root, *expected) == expected
