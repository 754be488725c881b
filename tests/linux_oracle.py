"""Debian's Linux kernel in QEMU, as the judge of what a volume holds. For long runs only.

    @linux_oracle.needed
    def test_both_ways(mount, image):
        found = linux_oracle.boot([Disk(image, "ext4")], "echo hello > 0/greeting")
        assert found.trees[0]["greeting"].sha256 == ...
        assert linux_oracle.tree_of(mount(image).path) == found.trees[0]

A boot costs some seconds and each further disk very little, so give one boot all that you have.
The guest's programs are the host's own. Both sides describe a tree through the same tar command.
"""

import fcntl
import functools
import hashlib
import re
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from baklava_measure.linux import initramfs, machine, package
from support import ENVIRONMENT, LONG, tool

needed = pytest.mark.skipif(not LONG, reason="boots Linux; set BAKLAVA_TEST_LONG=1")

PROGRAMS = (
    "sh stty insmod mount umount dmesg tar find cat cmp cp dd ls ln mv rm mkdir rmdir mkfifo mknod"
    " chmod chown touch truncate fallocate head seq sleep stat sync sha256sum yes"
    " getfattr setfattr getfacl setfacl"
)
TAR = "tar --create --format=posix --sort=name --numeric-owner --sparse --xattrs"
USUAL_OPTIONS = {"vfat": "utf8,shortname=mixed,tz=UTC", "exfat": "iocharset=utf8", "ext4": ""}
ROOM_FOR_TREE = 1 << 35  # on /dev/vda, which is a sparse file
PIECE = 1 << 16

STARTED, CUT, FINISHED = "[the script starts]", "[the power is cut]", "[all is unmounted]"

# stty waits until the console has sent all that it has.
INIT = f"""#!/bin/sh
export PATH=/bin TZ=UTC
stop() {{ stty -onlcr < /dev/console; echo b > /proc/sysrq-trigger; sleep 60; }}
cut_power() {{ echo "{CUT}" > /dev/console; stop; }}
mount -t devtmpfs devices /dev && mount -t proc proc /proc && stty -onlcr
(
    set -e
    . /prepare
    cd /mnt
    echo "{STARTED}"
    . /script
    cd /mnt
    . /conclude
    echo "{FINISHED}"
)
dmesg --level=emerg,alert,crit,err,warn --notime
stop
"""


@dataclass(frozen=True)
class Disk:
    """The disks of a boot are mounted at /mnt/0, /mnt/1 and so on."""

    image: Path
    type: str  # vfat, exfat, or ext4, which also mounts ext2 and ext3
    options: str = ""  # for mount -o, after USUAL_OPTIONS
    format: str = "raw"  # or qcow2
    partition: int | None = None
    read_only: bool = False  # the device itself, so that not even a journal is replayed

    def mounting(self, number):
        device = f"/dev/vd{chr(ord('b') + number)}{self.partition or ''}"
        words = "ro" if self.read_only else "rw", "noatime", USUAL_OPTIONS[self.type], self.options
        options = ",".join(filter(None, words))
        return f"mkdir /mnt/{number}; mount -t {self.type} -o {options} {device} /mnt/{number}"


@dataclass(frozen=True)
class File:
    """Of any kind but a socket, which tar leaves out."""

    kind: str  # as in `ls -l`, or "h" for a further name of the file at `target`
    mode: int
    owner: int
    group: int
    modified: int  # in nanoseconds
    changed: int
    size: int
    sha256: str | None  # see digest()
    target: str
    device: tuple[int, int]
    extended: Mapping[str, bytes]  # ACLs too, as the kernel's system.posix_acl_* attributes


@dataclass(frozen=True)
class Found:
    output: str  # the script's, with its errors
    trees: list[dict[str, File]]  # of each disk after the script, by path; the top is "."
    complaints: list[str]  # the kernel's warnings and errors


def digest(data: bytes) -> str:
    """File.sha256 of a file with those bytes, however much of it is holes."""
    return _digest(BytesIO(data), [(0, len(data))])


def _digest(file, extents) -> str:
    pieces = {n for at, size in extents for n in range(at // PIECE, -(-(at + size) // PIECE))}
    total = hashlib.sha256()
    for number in sorted(pieces):
        file.seek(number * PIECE)
        if piece := file.read(PIECE).rstrip(b"\0"):
            total.update(b"%d %d %b" % (number, len(piece), piece))
    return total.hexdigest()


def _describe(archive, member) -> File:
    kinds = dict(zip(b"0123456", "-hlcbdp", strict=True))
    headers, prefix = member.pax_headers, "SCHILY.xattr."
    extents = [(0, member.size)] if member.sparse is None else member.sparse
    return File(
        kind="-" if member.isreg() else kinds[member.type[0]],
        mode=member.mode,
        owner=member.uid,
        group=member.gid,
        modified=int(Decimal(headers.get("mtime", member.mtime)) * 10**9),
        changed=int(Decimal(headers["ctime"]) * 10**9),
        size=member.size,
        sha256=_digest(archive.extractfile(member), extents) if member.isreg() else None,
        target=member.linkname.removeprefix("./") if member.islnk() else member.linkname,
        device=(member.devmajor, member.devminor),
        extended={
            key.removeprefix(prefix): value.encode(errors="surrogateescape")
            for key, value in headers.items()
            if key.startswith(prefix)
        },
    )


def _read_tree(file, offset=0) -> dict[str, File]:
    file.seek(offset)
    with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        return {each.name.removeprefix("./"): _describe(archive, each) for each in archive}


def tree_of(folder) -> dict[str, File]:
    """As one of Found.trees, for a folder on the host, such as a mount of ours."""
    with TemporaryDirectory() as work:
        archive = Path(work, "tree.tar")
        tool(*TAR.split(), "--file", archive, "--directory", folder, ".")
        with archive.open("rb") as file:
            return _read_tree(file)


@functools.cache
def _kernel() -> Path:
    machine.KERNELS.mkdir(parents=True, exist_ok=True)
    with (machine.KERNELS / "lock").open("w") as lock:  # Tests run side by side.
        fcntl.flock(lock, fcntl.LOCK_EX)
        return package.fetch(machine.KERNELS)


def _with_libraries(names) -> dict[str, bytes]:
    programs = {f"bin/{name}": shutil.which(name, path=ENVIRONMENT["PATH"]) for name in names}
    listing = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
    libraries = {path[1:]: path for path in re.findall(r"(/\S+) \(0x", listing)}
    return {name: Path(path).read_bytes() for name, path in (programs | libraries).items()}


def _initramfs(disks, script, programs, files, with_trees) -> bytes:
    modules = machine.modules_for(["virtio", *(disk.type for disk in disks)], _kernel())
    trees = (
        f"{{ dd bs=1 count=0 seek={number * ROOM_FOR_TREE} conv=notrunc status=none;"
        f" {TAR} --blocking-factor=512 --directory {number} .; }} > /dev/vda"
        for number in range(len(disks) if with_trees else 0)
    )
    prepare = [
        *(f"insmod /{module.name}" for module in modules),
        "dmesg --clear; dmesg --console-off",
        *(disk.mounting(number) for number, disk in enumerate(disks)),
    ]
    conclude = [*trees, *(f"umount {number}" for number in range(len(disks))), "sync"]
    contents = {
        **_with_libraries([*PROGRAMS.split(), *programs]),
        **{module.name: module.read_bytes() for module in modules},
        **{name.lstrip("/"): data for name, data in files.items()},
        "init": INIT.encode(),
        "prepare": "\n".join(prepare).encode(),
        "conclude": "\n".join(conclude).encode(),
        "script": script.encode(),
    }
    folders = {str(parent) for name in contents for parent in Path(name).parents[:-1]}
    return initramfs.build(sorted({"dev", "proc", "mnt", "tmp", *folders}), contents)


def boot(
    disks: Sequence[Disk],
    script: str = "",
    programs: Sequence[str] = (),
    files: Mapping[str, bytes] | None = None,
    with_trees: bool = True,
) -> Found:
    """Mounts up to 25 disks, runs `script` with `sh -e` in /mnt, reads the trees and unmounts.

    The script has PROGRAMS, the host's `programs`, and `files` by absolute path. It may call
    `cut_power`, as in `while :; do ...; done & sleep 2; cut_power`. The machine then stops dead,
    its images keep what it had sent them, and there are no trees.
    """
    with TemporaryDirectory() as work, Path(work, "trees").open("w+b") as trees:
        initrd = Path(work, "initramfs")
        initrd.write_bytes(_initramfs(disks, script, programs, files or {}, with_trees))
        trees.truncate(ROOM_FOR_TREE * (len(disks) + 1))
        arguments = ["-bios", "qboot.rom", *machine.virtio_disk(Path(trees.name))]
        for disk in disks:
            arguments += machine.virtio_disk(Path(disk.image), disk.format, disk.read_only)
        console = machine.start(_kernel(), initrd, arguments, BytesIO())
        output, finished, complaints = console.partition(FINISHED)
        assert finished or CUT in output, f"Linux's script failed:\n{output}"
        numbers = range(len(disks) if finished and with_trees else 0)
        return Found(
            output=output.partition(STARTED + "\n")[2].partition(CUT)[0],
            trees=[_read_tree(trees, number * ROOM_FOR_TREE) for number in numbers],
            complaints=[line for line in complaints.splitlines() if line and "sysrq:" not in line],
        )
