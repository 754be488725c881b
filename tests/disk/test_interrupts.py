"""The ways from a disk's interrupt to its server, beside the message that test_disk.py's have."""

import pytest

from support import KERNEL
from tests.disk.test_disk import app, attach, boot, devices, disk, drive, noise
from tests.pc import acpi_tables

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="Pistachio has only the pin")

READS = ["read:100:262144"] * 12
THROTTLE = "iops-read=50"  # so that the server has to wait


@pytest.mark.parametrize("machine", ["pc", "q35", "pc with a damaged MADT"])
def test_device_with_only_a_pin(tmp_path, machine):
    noise(tmp_path / "disk")
    qemu = ["-global", "virtio-blk-pci.vectors=0"]
    qemu += attach("virtio", tmp_path / "disk", throttle=THROTTLE)
    if "MADT" in machine:
        qemu += acpi_tables.options(tmp_path, acpi_tables.damaged(acpi_tables.madt()))
    run = boot({"disk": disk("virtio")}, {"steps": app("disk", READS)}, qemu, machine.split()[0])
    assert run.lines == [f"{step} ok" for step in READS]
    assert 2 <= run.count("disk", "interrupts") <= 2 * len(READS)
    assert ("no I/O APIC" in run.stderr) == ("MADT" in machine)


def test_a_remapped_message_arrives(tmp_path):
    noise(tmp_path / "disk")
    qemu = attach("virtio", tmp_path / "disk", throttle=THROTTLE)
    run = boot({"disk": disk("virtio")}, {"steps": app("disk", READS)}, qemu, "legacy-free")
    assert run.lines == [f"{step} ok" for step in READS]
    assert "the IOMMU remaps interrupts" in run.log
    assert run.count("disk", "interrupts") >= 2


def test_two_servers_hear_one_controllers_message(tmp_path):
    qemu = devices("ich9-ahci,id=host")
    for port in 0, 1:
        noise(tmp_path / f"d{port}")
        qemu += drive(f"d{port}", tmp_path / f"d{port}", throttle=THROTTLE)
        qemu += devices(f"ide-hd,drive=d{port},bus=host.{port}")
    servers = {f"disk{port}": disk("ahci", index=port) for port in (0, 1)}
    run = boot(servers, {f"on-{name}": app(name, READS) for name in servers}, qemu)
    assert run.lines == [f"{step} ok" for step in 2 * READS]
    assert min(run.count(name, "interrupts") for name in servers) >= 4
