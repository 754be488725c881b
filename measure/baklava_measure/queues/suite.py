"""What apps/bench/queues is asked to do, and on which disks."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from baklava.machine.qemu import Machine
from baklava.sizes import KIB, MIB, PAGE

from ..stacks import Table
from ..workloads import Trial, Volume, Workload

NAME = "queues"
LINUX = "linux"


@dataclass(frozen=True)
class Case:
    title: str
    verb: str
    bytes: int
    depth: int
    requests: int


DEEP_READ = "deep_read"
CASES = {
    DEEP_READ: Case("Read 4 KiB, depth 32", "read", 4 * KIB, 32, 4096),
    "deep_write": Case("Write 4 KiB, depth 32", "write", 4 * KIB, 32, 2048),
    "single_read": Case("Read 4 KiB, depth 1", "read", 4 * KIB, 1, 512),
    "large_read": Case("Read 1 MiB, depth 1", "read", MIB, 1, 64),
    "large_write": Case("Write 1 MiB, depth 1", "write", MIB, 1, 64),
}
SETUPS = {
    "NVMe": ("nvme", Machine.Q35),
    "NVMe with an IOMMU": ("nvme", Machine.LEGACY_FREE),
    "virtio with an IOMMU": ("virtio", Machine.LEGACY_FREE),
    "AHCI with an IOMMU": ("ahci", Machine.LEGACY_FREE),
}


class NumberedBlocks(Volume):
    def make(self, image: Path) -> None:
        block = struct.Struct(f"<Q{PAGE - 16}xQ")
        image.write_bytes(b"".join(block.pack(n, n) for n in range(self.size // PAGE)))


@dataclass(frozen=True)
class OnBareDisk(Workload):
    bus: str = "nvme"

    def stack(self, image: Path | None = None) -> Table:
        disk = {"type": "disk", "bus": self.bus} | ({"image": str(image)} if image else {})
        app = {"program": self.program, "root": "disk", "args": self.command_line}
        return {"server": {"disk": disk}, "app": {"shell": app}}


def workloads(quick: bool) -> Iterator[Workload]:
    for setup, (bus, machine) in SETUPS.items():
        trials = []
        for op, case in CASES.items():
            requests = case.requests // (8 if quick else 1)
            word = f"{case.verb},{case.bytes},{case.depth},{requests}"
            trials.append(Trial(op, word, case.bytes, scale=setup, repeats=requests))
        if bus == "nvme" or not quick:
            yield OnBareDisk(
                *(NAME, f"{NAME}, {setup}", trials, NumberedBlocks()),
                program=NAME,
                options=("/",),
                virtio=True,
                machine=machine,
                bus=bus,
            )
