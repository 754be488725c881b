"""Disks with tables that fdisk wrote."""

from pathlib import Path

from support import MIB, tool


def partitioned(path, script, volumes, sector=512):
    """A disk of 24 MiB with the table of an sfdisk script, and `volumes` at offsets in MiB. Each is
    bytes or a file."""
    with path.open("wb") as disk:
        disk.truncate(24 * MIB)
        for offset, volume in volumes.items():
            disk.seek(offset * MIB)
            disk.write(volume if isinstance(volume, bytes) else Path(volume).read_bytes())
    script_file = path.with_suffix(".sfdisk")
    script_file.write_text(script)
    # sfdisk takes no sector size for a file, but fdisk does, and loads the same scripts.
    keys = f"I\n{script_file}\nw\n".encode()
    tool("fdisk", "-b", str(sector), "--wipe-partitions", "never", path, input=keys)
    return path


def cut_out(disk: Path, offset: int, size: int) -> Path:
    """A partition as a file of its own. Both are in MiB."""
    path = disk.with_suffix(f".{offset}")
    path.write_bytes(disk.read_bytes()[offset * MIB : (offset + size) * MIB])
    return path
