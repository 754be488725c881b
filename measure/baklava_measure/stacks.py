"""The servers that benchmarks run on."""

from typing import Any

Table = dict[str, Any]


def servers(depth: int, bypass: bool) -> Table:
    """A ramdisk, FAT on that, and access servers for the rest of the depth."""
    stack: Table = {"disk": {"type": "ramdisk", "size": "64MiB"}}
    if depth > 1:
        stack["fat"] = {"type": "fat", "on": "disk", "format": True, "bypass": bypass}
    for number in range(1, depth - 1):
        stack[f"access{number}"] = {
            "type": "access",
            "on": list(stack)[-1],
            "bypass": bypass,
            "rules": [{"app": "*", "path": "/**", "allow": ["read", "write"]}],
        }
    return stack


def layered() -> Table:
    """A view, an audit log and an access server, on FAT on a ramdisk."""
    stack = servers(3, bypass=True)
    stack["audit"] = {"type": "audit", "on": list(stack)[-1]}
    stack["view"] = {"type": "view", "mounts": {"/": "audit"}}
    return stack
