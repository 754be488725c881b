"""qcow2 images of FAT volumes, which qemu-img makes and judges."""

import json
from pathlib import Path

from support import MIB, Image, tool


def packed(raw, *options) -> Path:
    path = Path(raw).with_suffix(".qcow2")
    tool("qemu-img", "convert", "-f", "raw", "-O", "qcow2", *options, raw, path)
    return path


def unpacked(image: Path, *options, start=0) -> Image:
    """The volume from `start` on. The image must have no leak, and no spare room at its end."""
    found = json.loads(tool("qemu-img", "check", "--output=json", image))
    assert image.stat().st_size <= found["image-end-offset"]
    raw = image.with_suffix(".raw")
    tool("qemu-img", "convert", "-O", "raw", *options, image, raw)
    if start:
        raw.write_bytes(raw.read_bytes()[start:])
    return Image(raw)


def partitioned(contents, room=0) -> Path:
    """A disk whose one partition begins at 1 MiB."""
    disk, data = Path(contents).with_suffix(".disk"), Path(contents).read_bytes()
    disk.write_bytes(bytes(MIB) + data + bytes(-len(data) % 512 + room))
    tool("sfdisk", "--no-tell-kernel", "--no-reread", disk, input=b"label: dos\n1MiB,,c\n")
    return disk
