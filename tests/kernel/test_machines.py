"""Boots the bare root task in machine/ on PCs that lack this timer or that interrupt controller."""

import re
import subprocess

import pytest

from baklava.machine.qemu import COUNT_INSTRUCTIONS, QEMU
from support import BIN, KERNEL
from tests.pc import acpi_tables
from tests.pc.acpi_tables import LEVEL, damaged, fadt, hpet, madt

pytestmark = pytest.mark.skipif(bool(KERNEL), reason="Pistachio needs the legacy devices")

NOWHERE = 0xFEB00000


def boot(folder, machine, tables=None, cpu="max"):
    command = [
        *(QEMU, "-accel", "tcg", "-cpu", cpu, "-machine", machine, *COUNT_INSTRUCTIONS),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio"),
        *("-kernel", "kickstart", "-initrd", "kernel,sigma0,test-machine"),
        *(acpi_tables.options(folder, *tables) if tables else ()),
    ]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(command, cwd=BIN, text=True, timeout=60, check=True, **pipes).stdout


MACHINES = {
    "PM timer": ("q35,pit=off,pic=off,hpet=off", None, "an I/O APIC"),
    "HPET, as the PM timer is stuck": ("pc,pit=off", [fadt(0x300), hpet(), madt()], "an I/O APIC"),
    "8254, as the HPET is absent": ("pc", [hpet(NOWHERE), madt((8, 8, LEVEL))], "an I/O APIC"),
    "no tables": ("pc,acpi=off", None, "the 8259"),
    "damaged MADT": ("pc", [damaged(madt())], "the 8259"),
    "absent I/O APIC": ("pc", [madt(address=NOWHERE)], "the 8259"),
}


@pytest.mark.parametrize("name", MACHINES)
def test_time_and_interrupts(tmp_path, name):
    machine, tables, controller = MACHINES[name]
    text = boot(tmp_path, machine, tables)
    assert re.findall(r"^(?:ok|FAILED)", text, re.M) == ["ok"] * 3, text
    assert f"through {controller}\n" in text
    assert int(re.search(r"kHz (\w+)", text)[1], 16) == pytest.approx(1_000_000, rel=3e-4)
    assert "kernel panic: the root task has exception 0x6 at " in text


@pytest.mark.parametrize(
    ("tables", "cpu", "message"),
    [
        ([fadt(0x300), damaged(hpet())], "max", "no timer counts: not ACPI's PM timer, the HPET"),
        (None, "max,-apic", "the processor has no local APIC"),
    ],
)
def test_missing_device_is_named(tmp_path, tables, cpu, message):
    assert f"kernel panic: {message}" in boot(tmp_path, "pc,pit=off", tables, cpu)
