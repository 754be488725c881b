"""Why the host could not read or write a disk's image. The guest only learns that it failed."""

import json
import re
import socket
from contextlib import ExitStack, suppress

from baklava.machine.disks import Devices, drive_name
from baklava.stack.model import Bus, Stack

_FIRST_EVENTS_SIZE = 1 << 16


def hidden_from_guest(complaints: str) -> str | None:
    """QEMU's SD card tells the guest of no error, so the machine must not go on after one."""
    if found := re.search("sd_blk_(read|write)", complaints):
        return f"the host could not {found[1]} an SD card's image, so the machine was stopped"
    return None


class DiskErrors:
    """QEMU tells its monitor, whose events wait in a socket until the run is over."""

    def __init__(self, stack: Stack, files: ExitStack) -> None:
        self._disks = [disk for disk in stack.all_disks.values() if disk.image]
        self._monitor, theirs = map(files.enter_context, socket.socketpair())
        self._monitor.sendall(b'{"execute": "qmp_capabilities"}')  # Else it sends no events.
        arguments = ["-chardev", f"socket,id=events,fd={theirs.fileno()}"]
        arguments += ["-mon", "chardev=events,mode=control"]
        self.devices = Devices(arguments, [theirs.fileno()]) if self._disks else Devices()

    def causes(self, complaints: str) -> list[str]:
        """Each once. QEMU's NVMe controller sends no event, and complains on stderr instead."""
        events = b""
        with suppress(BlockingIOError):
            events = self._monitor.recv(_FIRST_EVENTS_SIZE, socket.MSG_DONTWAIT)
        images = {drive_name(disk): str(disk.image) for disk in self._disks}
        found = []
        for line in events.split(b"\n")[:-1]:
            event = json.loads(line)
            if event.get("event") == "BLOCK_IO_ERROR" and event["data"]["device"] in images:
                found.append((images[event["data"]["device"]], event["data"]["reason"]))
        if on_nvme := " or ".join(str(disk.image) for disk in self._disks if disk.bus is Bus.NVME):
            found += [(on_nvme, reason) for reason in re.findall("aio failed: (.*)", complaints)]
        return [f"{image}: {reason}, on the host" for image, reason in dict.fromkeys(found)]
