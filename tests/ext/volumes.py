"""ext images that e2fsprogs makes and judges."""

from support import MIB, tool


def mkfs(path, size=8 * MIB, options="-t ext4", tree=None):
    """What the file holds already stays in the free blocks."""
    with path.open("ab") as file:
        file.truncate(size)
    tool("mke2fs", "-qF", "-E", "nodiscard", *options.split(), *(["-d", tree] * bool(tree)), path)
    return path


def fsck(path):
    lines = tool("e2fsck", "-fn", "-E", "no_optimize_extents", path).decode().splitlines()
    assert [line for line in lines[:-1] if not line.startswith("Pass ")] == []
