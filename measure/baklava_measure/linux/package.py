"""Debian's kernel package, unpacked into a cache. Nothing is installed."""

import lzma
import re
import shutil
import struct
import subprocess
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from baklava.errors import BaklavaError, Status
from baklava.messages import say

from ..programs import run

METAPACKAGE = "linux-image-amd64"
KERNEL = "vmlinux"
_VFAT = "fat vfat nls_cp437 nls_ascii"
_VIRTIO_PCI = "virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci"
_PROTECTION = "crc64 crc64-rocksoft crct10dif_common crc-t10dif t10-pi"
_CHECKSUMS = "crc64_rocksoft_generic crct10dif_generic"  # Asked for by name, as they load.
_NEEDS = {
    "ramdisk": "brd",
    "virtio": f"virtio_ring virtio {_VIRTIO_PCI} virtio_blk",
    "nvme": f"{_CHECKSUMS} {_PROTECTION} nvme-core nvme",
    "ahci": f"{_CHECKSUMS} {_PROTECTION} scsi_common scsi_mod sd_mod libata libahci ahci",
    "vfat": _VFAT,
    "fuse": f"{_VFAT} fuse",
    "exfat": "exfat nls_ascii nls_utf8",
    "ext4": "crc16 crc32c_generic crc32c-intel mbcache jbd2 ext4",
    "tmpfs": "",
}
# What each device and file system needs.
MODULES = {use: [f"{name}.ko" for name in names.split()] for use, names in _NEEDS.items()}
_KEPT = {name for names in MODULES.values() for name in names}

# In a bzImage's header; see Documentation/x86/boot.rst in Linux.
_SETUP_SECTORS = 0x1F1
_PAYLOAD = 0x248


def fetch(cache: Path) -> Path:
    """A folder with KERNEL and those of MODULES that are not built in."""
    selection = zlib.crc32(" ".join(sorted(_KEPT)).encode())  # Another's folder may lack some.
    return _fetch(cache / f"{selection:08x}", unpack)


def fetch_whole(cache: Path) -> Path:
    """A folder with the package's boot/ and lib/modules/, as installing it would leave them."""
    return _fetch(cache, _unpack_whole)


def _fetch(cache: Path, unpacking: Callable[[Path, Path], None]) -> Path:
    name = _resolve()
    folder = cache / name
    if not folder.is_dir():
        say(f"fetching {name}")
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache) as work:
            _apt(["apt-get", "download", name], Path(work))
            (package,) = Path(work).glob("*.deb")
            say(f"unpacking {name}")
            unpacking(package, Path(work, name))
            shutil.move(Path(work, name), folder)
    return folder


def unpack(package: Path, folder: Path) -> None:
    folder.mkdir()
    command = ["dpkg-deb", "--fsys-tarfile", str(package)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
                for member in archive:
                    _keep(archive, member, folder)
        except (tarfile.TarError, lzma.LZMAError, struct.error) as error:
            raise BaklavaError(f"can't unpack {package.name}: {error}", Status.FAILURE) from error
    if not (folder / KERNEL).exists():
        raise BaklavaError(f"{package.name} holds no kernel", Status.FAILURE)


def _unpack_whole(package: Path, folder: Path) -> None:
    run("dpkg-deb", "--extract", package, folder)
    run("depmod", "--basedir", folder, folder.name.removeprefix("linux-image-"))


def _keep(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name = PurePosixPath(member.name).name
    module = name.removesuffix(".xz")
    wanted = name.startswith("vmlinuz-") or module in _KEPT
    if not (wanted and member.isfile() and (file := archive.extractfile(member))):
        return
    data = file.read()
    if module in _KEPT:
        (folder / module).write_bytes(data if module == name else lzma.decompress(data))
    else:
        (folder / KERNEL).write_bytes(_decompress_kernel(data))


def _decompress_kernel(image: bytes) -> bytes:
    """QEMU boots the ELF file too, and spares each boot seconds of emulated decompression."""
    offset, length = struct.unpack_from("<II", image, _PAYLOAD)
    start = (image[_SETUP_SECTORS] + 1) * 512 + offset
    return lzma.LZMADecompressor().decompress(image[start : start + length])


def _resolve() -> str:
    listing = _apt(["apt-cache", "depends", METAPACKAGE], Path())
    if not (found := re.search(r"^\s*\S+: (linux-image-\d\S+)$", listing, re.MULTILINE)):
        raise BaklavaError(f"--vs: {METAPACKAGE} names no kernel package", Status.FAILURE)
    return found[1]


def _apt(command: list[str], folder: Path) -> str:
    if not shutil.which(command[0]):
        raise BaklavaError(f"--vs needs Debian's {command[0]}, to fetch the kernel")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise BaklavaError(
            f"--vs: `{' '.join(command)}` failed\n{done.stderr.strip()}\n"
            "It needs Debian's package lists: sudo apt-get update",
            Status.FAILURE,
        )
    return done.stdout
