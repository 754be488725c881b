"""The servers that benchmarks run on."""

from typing import Any

Table = dict[str, Any]

BARE_DEPTH = 2  # FAT on a ramdisk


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


def guarded(virtio: bool, volume: str = "fat") -> Table:
    """A volume under rules with a deny in front. A disk has the servers that `run --disk` gives."""
    stack: Table = {"disk": {"type": "disk", "bus": "virtio"} if virtio else {"type": "ramdisk"}}
    for name in ("partition", "cache", volume, "access") if virtio else (volume, "access"):
        stack[name] = {"type": name, "on": list(stack)[-1]}
    stack["access"]["rules"] = [
        {"path": "/secret/**", "allow": []},
        {"path": "/**", "allow": ["read", "write"]},
    ]
    return stack


def layered() -> Table:
    """A view, an audit log and an access server, on FAT on a ramdisk."""
    stack = servers(3, bypass=True)
    stack["audit"] = {"type": "audit", "on": list(stack)[-1]}
    stack["view"] = {"type": "view", "mounts": {"/": "audit"}}
    return stack
