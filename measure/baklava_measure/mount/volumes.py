"""The kinds of image that are mounted, each made and checked by its format's own tools."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from baklava.sizes import GIB, KIB, MIB

from ..programs import make_ext4, run
from . import systems

SIZE = 512 * MIB


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    make: Callable[[Path, Path], None]  # an image, of a folder's files
    checker: tuple[str, ...]
    image_format: str = "raw"

    def label(self, system: str) -> str:
        """The name of a system's samples on this kind."""
        return system if self is FAT else f"{system}-{self.name}"

    def check(self, image: Path) -> None:
        run(*self.checker, image)


def _make_fat(image: Path, folder: Path) -> None:
    run("mkfs.fat", "-C", "-F", "32", image, str(SIZE // KIB))
    run("mcopy", "-s", "-i", image, *sorted(folder.iterdir()), "::/")


def _make_exfat(image: Path, folder: Path) -> None:
    """exfatprogs can't add files, so a mount of ours does."""
    run("truncate", "--size", str(SIZE), image)
    run("mkfs.exfat", image)
    with TemporaryDirectory() as work, systems.baklava().mounted(image, Path(work)):
        shutil.copytree(folder, work, dirs_exist_ok=True)


def _make_ext4(image: Path, folder: Path) -> None:
    make_ext4(image, SIZE, "-d", folder)


def _make_qcow2(image: Path, folder: Path) -> None:
    with TemporaryDirectory() as work:
        _make_ext4(raw := Path(work, "raw.img"), folder)
        run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, image)


def _make_huge(image: Path, _folder: Path) -> None:
    """Empty, sparse, and with all of mke2fs's defaults."""
    run("mkfs.ext4", "-q", "-E", "root_owner", image, f"{1024 * GIB // KIB}k")


FAT = Kind("fat", "FAT32", _make_fat, ("fsck.fat", "-n"))
EXFAT = Kind("exfat", "exFAT", _make_exfat, ("fsck.exfat", "-n"))
EXT4 = Kind("ext4", "ext4", _make_ext4, ("e2fsck", "-fn"))
QCOW2 = Kind("qcow2", "ext4 in qcow2", _make_qcow2, ("qemu-img", "check"), "qcow2")
HUGE = Kind("1tib", "ext4 of 1 TiB", _make_huge, EXT4.checker)
KINDS = {kind.name: kind for kind in (FAT, EXFAT, EXT4, QCOW2, HUGE)}
