"""`mount -o`, and the helpers through which mount(8), umount(8) and fstab reach it."""

import os
import subprocess

import pytest

from baklava.appliance.mount_options import MountOptions, split
from mount.mock.rig import outcome
from mount.served import PATIENCE, checked, run
from mount.test_posix import ADA, BOB, STACK, STAFF, acting_as, as_root, owners
from support import ENVIRONMENT, MIB, ROOT

PROGRAM = b"#!/bin/sh\necho ran\n"


@pytest.fixture
def card(make_image):
    return make_image({"/Docs/tool": PROGRAM}, size=2 * MIB)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("defaults,nofail,user=ada,x-systemd.automount,noatime,nosuid,nodev,_netdev,,", {}),
        ('comment="a,b",umask=27,fmask=0137', {"dmask": 0o27, "fmask": 0o137}),
        (
            "fmask=1,umask=2,uid=root,gid=4294967294",
            {"fmask": 2, "dmask": 2, "uid": 0, "gid": 2**32 - 2},
        ),
        ("noexec,user,exec,ro,rw", {"noexec": 0}),
    ],
)
def test_words(text, keys):
    assert MountOptions.parse(split([text])) == MountOptions(keys=keys)


def test_a_word_takes_no_other_for_its_value(baklava, card, tmp_path):
    run = baklava("mount", "--fake", card, tmp_path, "-o", "overlay,read_only", status=2)
    assert "-o overlay: give it a value, as overlay=FILE" in run.stderr


@as_root
def test_owners_and_masks_hold_for_every_file_as_on_vfat(mount, card):
    words = f"uid={ADA},gid={STAFF},fmask=027,dmask=007,allow_other"
    with checked(mount, card, "-o", words) as path:
        (path / "root's").touch(0o666)
        assert outcome(os.chown, path / "root's", BOB, -1) == "EPERM"
        with acting_as(ADA, path, umask=0) as top:
            (top / "new").mkdir()
            (top / "new/file").touch()
            (top / "new/file").chmod(0o777)
            (top / "Docs/tool").chmod(0o444)
        assert [owners(path / name) for name in ("", "new", "root's", "new/file", "Docs/tool")] == [
            (mode, ADA, STAFF) for mode in (0o770, 0o770, 0o750, 0o750, 0o550)
        ]
        assert run(path / "Docs/tool") == "ran\n"
        with acting_as(BOB, path) as top:
            assert outcome((top / "Docs/tool").read_bytes) == "EACCES"


def test_ro_noexec_and_the_images_own_options(baklava, mount, card):
    strict = mount(card, "-o", "ro,noexec,umask=0,suid,dev", "-o", "utc_offset=+02:00")
    assert "always nosuid" in strict.run.stderr
    path = strict.path / "Docs/tool"
    flags = os.ST_RDONLY | os.ST_NOEXEC | os.ST_NOSUID | os.ST_NODEV
    assert os.statvfs(path).f_flag & flags == flags
    assert owners(path)[0] == 0o777
    assert outcome(subprocess.run, path) == "EACCES"
    plain = mount(card, "-o", "read_only")
    assert (plain.path / "Docs/tool").stat().st_mtime - path.stat().st_mtime == 2 * 3600

    assert "name one" in baklava("umount", card, status=2).stderr
    plain.unmount()
    baklava("umount", card)
    assert not strict.is_mounted
    assert "is not mounted" in baklava("umount", card, status=2).stderr


def test_a_volume_that_stores_owners_refuses_others(baklava, mount):
    refused = mount(None, "--stack", baklava.stack(STACK), "-o", "umask=0", status=1)
    assert "stores its files' owners" in refused.run.stderr
    assert not refused.is_mounted


# The namespace gets its own /sbin and /run, and its first process ends all others at its own end.
PRIVATE = """
    mkdir sbin && mount --rbind /sbin/ sbin && mount -t tmpfs sbin /sbin/ && mount -t tmpfs run /run
    ln -s "$PWD"/sbin/* /sbin/ && ln -sf "$0"/host/sbin/* /sbin/
    try() { env -i /bin/"$@" && echo 0 || echo $?; }
"""
WITH_FSTAB = """
    try mount -f -t baklava "$1" "my card" -o accel=tcg
    try mount -t baklava "$1" "my card" -o accel=tcg,mistake
    try mount -sn -t baklava "$1" "my card" -o accel=tcg,mistake
    echo first > "my card/first"
    try umount -c "$PWD/my card"
    mtype -i "$1" ::first

    try mount --fstab fstab -a
    try mount --fstab fstab -a
    grep -c " $PWD/.* fuse.baklava " /proc/self/mountinfo
    (cd memory; try umount -c "$PWD")
    try umount memory
    /sbin/mount.baklava alone 2>/dev/null || echo $?

    echo last > "my card/last"
    try umount "my card"
"""


@as_root
def test_mount_and_fstab(fuse, baklava, card, tmp_path):
    unshare = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("no namespaces")
    for name in "my card", "memory", "absent":
        (tmp_path / name).mkdir()
    (tmp_path / "fstab").write_text(f"""
        {card} {tmp_path}/my\\040card baklava defaults,user,accel=tcg,x-gvfs-show 0 0
        none {tmp_path}/memory baklava stack={baklava.stack(STACK)},accel=tcg
        {tmp_path}/unplugged.img {tmp_path}/absent baklava nofail
    """)
    done = subprocess.run(
        [*unshare, "sh", "-ec", PRIVATE + WITH_FSTAB, ROOT, card],
        cwd=tmp_path,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert " ".join(done.stdout.split()) == "0 32 0 0 first 0 0 2 32 0 1 0", done.stderr
    assert "memory is busy: a program has" in done.stderr
    card.fsck()
    assert card.read("last") == b"last\n"
