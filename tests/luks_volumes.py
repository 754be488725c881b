"""LUKS volumes made and decrypted by qemu-img (LUKS1) and cryptsetup (LUKS2), with cheap keys."""

import os
import shutil
from pathlib import Path

from support import MIB, Image, tool

PBKDF2 = ("--pbkdf", "pbkdf2", "--pbkdf-force-iterations", "1000")


def argon2(kind="argon2id", kib=256):
    return ("--pbkdf", kind, "--pbkdf-force-iterations", "4", "--pbkdf-memory", str(kib))


def cryptsetup(*arguments):
    return tool("cryptsetup", "--batch-mode", "--disable-locks", *arguments)


def format_luks(path: Path, key_file: Path, *options, size=4 * MIB) -> Path:
    """A LUKS2 volume whose data starts at 1 MiB, and decrypts to noise."""
    path.write_bytes(bytes(size))
    cryptsetup("luksFormat", "--key-file", key_file, "--offset", "2048", *options or PBKDF2, path)
    return path


def encrypt_luks2(plain, path: Path, key_file: Path, *options) -> Path:
    """`plain`, behind a header of 1 MiB."""
    header = path.with_suffix(".header")
    path.write_bytes(bytes(MIB) + Path(plain).read_bytes())
    cryptsetup(
        *("reencrypt", "--encrypt", "--force-offline-reencrypt", "--resilience", "none"),
        *("--header", header, "--offset", "2048", "--luks2-keyslots-size", "992k"),
        *("--key-file", key_file, *(options or PBKDF2), path),
    )
    with path.open("r+b") as volume:
        volume.write(header.read_bytes()[:MIB])
    header.unlink()
    return path


def decrypt_luks2(path: Path, key_file: Path) -> Image:
    """Of a volume whose data starts at 1 MiB."""
    plain, header = path.with_suffix(".plain"), path.with_suffix(".header")
    shutil.copyfile(path, plain)
    cryptsetup(
        *("reencrypt", "--decrypt", "--force-offline-reencrypt"),
        *("--header", header, "--key-file", key_file, plain),
    )
    header.unlink(missing_ok=True)
    os.truncate(plain, path.stat().st_size - MIB)
    return Image(plain)


def encrypt_luks1(plain, path: Path, key_file: Path, options="iter-time=10") -> Path:
    secret = ("--object", f"secret,id=key,file={key_file}")
    tool("qemu-img", "convert", *secret, "-O", "luks", f"-okey-secret=key,{options}", plain, path)
    return path


def decrypt_luks1(path: Path, key_file: Path) -> Image:
    secret = ("--object", f"secret,id=key,file={key_file}")
    source = f"driver=luks,key-secret=key,file.filename={path}"
    tool("qemu-img", "convert", *secret, "--image-opts", source, path.with_suffix(".plain"))
    return Image(path.with_suffix(".plain"))
