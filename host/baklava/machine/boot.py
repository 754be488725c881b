"""What QEMU boots from: modules that it loads itself, or a CD for its firmware.

QEMU splits paths at commas and spaces, so it is given descriptors and no user's path.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from baklava import debian
from baklava.machine.disks import Devices
from baklava.machine.iso import Iso
from baklava.machine.qemu import Boot

UEFI_CODE = Path("/usr/share/OVMF/OVMF_CODE_4M.fd")
UEFI_VARIABLES = Path("/usr/share/OVMF/OVMF_VARS_4M.fd")


def _in_memory(contents: bytes, devices: Devices, files: ExitStack) -> str:
    file = files.enter_context(os.fdopen(os.memfd_create("boot"), "wb"))
    file.write(contents)
    file.flush()
    devices.descriptors.append(file.fileno())
    return f"/proc/self/fd/{file.fileno()}"


@contextmanager
def from_modules(modules: Sequence[bytes], command_line: str) -> Iterator[Devices]:
    """The first module is started, and given the others."""
    devices = Devices()
    with ExitStack() as files:
        loader, *others = (_in_memory(module, devices, files) for module in modules)
        devices.arguments += ["-kernel", loader, "-initrd", ",".join(others)]
        devices.arguments += ["-append", command_line]
        yield devices


@contextmanager
def from_cd(iso: Iso, firmware: Boot) -> Iterator[Devices]:
    devices = Devices()
    with ExitStack() as files:
        if firmware is Boot.UEFI:
            debian.require("uefi")
            # With no flash for its variables, OVMF would keep them in a file on the user's disk.
            variables = _in_memory(UEFI_VARIABLES.read_bytes(), devices, files)
            devices.arguments += [
                *("-drive", f"if=pflash,format=raw,readonly=on,file={UEFI_CODE}"),
                *("-drive", f"if=pflash,format=raw,file={variables}"),
            ]
        image = files.enter_context(iso.build())
        devices.descriptors.append(image)
        devices.arguments += [
            *("-drive", f"id=cd,if=none,format=raw,readonly=on,file=/proc/self/fd/{image}"),
            *("-device", "ide-cd,drive=cd,bus=ide.0,bootindex=0", "-device", "VGA"),
            *("-boot", "strict=on,menu=on,splash-time=0" if firmware is Boot.UEFI else "strict=on"),
        ]
        yield devices
