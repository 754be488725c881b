"""The same program on Linux, with the same devices."""

from functools import partial
from io import BytesIO
from pathlib import Path

from baklava.machine import disks
from baklava.stack import parse_stack

from .. import runner
from ..jobs import boots
from ..linux import initramfs, machine
from ..workloads import Workload
from .suite import OnBareDisk

DEVICES = {"nvme": "nvme0n1", "virtio": "vda", "ahci": "sda"}

# Whatever the block layer would do beside the transfer is turned off.
TUNING = {"scheduler": "none", "nomerges": 2, "iostats": 0, "add_random": 0, "wbt_lat_usec": 0}


def archive(workload: OnBareDisk, built: Path, kernel: Path) -> bytes:
    modules, device = machine.modules_for([workload.bus], kernel), DEVICES[workload.bus]
    programs = built / "init", built / workload.program
    files = {file.name: file.read_bytes() for file in (*programs, *modules)}
    script = [
        *(f"load /{module.name}" for module in modules),
        f"await /dev/{device}",
        *(f"set /sys/block/{device}/queue/{key} {value}" for key, value in TUNING.items()),
        " ".join([f"run /{workload.program} /dev/{device}", *workload.arguments]),
    ]
    files["script"] = "".join(f"{line}\n" for line in script).encode()
    return initramfs.build(machine.FOLDERS, files)


def _boot(workload: Workload, kernel: Path, qemu_arguments: tuple[str, ...]) -> str:
    assert isinstance(workload, OnBareDisk)
    with runner.scratch_folder(in_memory=True) as folder:
        initrd, image = folder / "initramfs", folder / "disk.img"
        initrd.write_bytes(archive(workload, machine.BUILT, kernel))
        workload.volume.make(image)
        with disks.attach(parse_stack(workload.stack(image)), False, {}) as disk:
            text = machine.start(
                kernel, initrd, qemu_arguments, BytesIO(), model=workload.machine, attached=[disk]
            )
    machine.check_finished(text)
    return text


def system(kernel: Path) -> boots.System:
    return lambda workload: partial(_boot, workload, kernel)
