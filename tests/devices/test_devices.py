"""Drivers and their devices are held to what is theirs. driver/ does what confinement.cc says."""

import re
import struct
from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.machine import bundle
from baklava.stack.description import parse_description
from disk.test_disk import attach, boot, devices, disk, drive, noise, run_steps
from guest_cases import expect_all_ok
from support import BIN, KERNEL, outlives_a_task

EDU = "edu,dma_mask=0xffffffffffffffff"
MACHINES = {
    "open": ("q35", [f"{EDU},addr=6"]),
    "iommu": ("legacy-free", [f"{EDU},addr=6"]),
    "bridge": (
        "q35",
        [
            "intel-iommu,caching-mode=on,aw-bits=48",
            "pcie-pci-bridge,id=bridge,addr=6",
            f"{EDU},bus=bridge,addr=3",
        ],
    ),
}


@pytest.fixture
def apps_are_drivers(monkeypatch):
    """And drivers share their functions, as only those of AHCI and SD otherwise do."""
    add_apps, hardware = bundle.Bundle.add_apps, bundle._hardware

    def add_drivers(self, *arguments):
        add_apps(self, *arguments)
        self._records[-1].append(("driver", 1))
        if ("argument", "idler") in self._records[-2]:
            self._records[-2] += [("driver", 1), ("device", "1234:11e8")]

    monkeypatch.setattr(bundle.Bundle, "add_apps", add_drivers)
    monkeypatch.setattr(bundle, "_hardware", lambda each: [*hardware(each), ("device_shared", 1)])


@outlives_a_task
@pytest.mark.parametrize("kind", MACHINES)
def test_confinement(tmp_path, apps_are_drivers, kind):
    machine, own = MACHINES[kind]
    noise(tmp_path / "disk")
    spare = [f"{EDU},addr=1d", f"{EDU},addr=1e"] if kind == "open" else []
    qemu = devices(*own, *spare) + attach("nvme", tmp_path / "disk")
    servers = {"disk": disk("nvme"), "edu": {"type": str(BIN / "test-driver"), "driver": True}}
    cases = {"program": str(BIN / "test-confinement"), "root": "edu", "args": [kind]}
    apps = {"cases": cases | {"operator": True}}
    if kind == "iommu":
        servers["sibling"] = servers["edu"]
        apps = {"lender": cases | {"args": ["lender"]}} | apps
    if kind == "open":
        servers["claimer"] = servers["edu"]
        apps = {"idler": apps["cases"] | {"args": ["idler"]}} | apps
    run = boot(servers, apps, qemu, machine)
    assert run.status == (3 if kind == "open" else 0), (run.lines, run.stderr, run.log)
    for line in "idler: has lost the function", "idler crashed: page fault reading":
        assert (line in run.stderr) == (kind == "open")
    expect_all_ok(run, Path("tests/devices/confinement.cc"))
    blocked = re.findall(
        r"^root: edu crashed: its device (\S+) tried to (read|write to) the page at 0x\w+000,"
        r" which the IOMMU blocked\nroot: restarting edu$",
        run.stderr,
        re.MULTILINE,
    )
    name = "01:03.0" if kind == "bridge" else "00:06.0"
    assert blocked == [(name, verb) for verb in ("write to", "read", "write to") if kind != "open"]
    assert ("restarting sibling" in run.stderr) == (kind == "iommu")


@outlives_a_task
def test_a_new_driver_leaves_the_other_ports_of_its_controller_alone(make_image):
    """The one that came first, and took the controller from the firmware, is gone by then."""
    qemu = devices("ich9-ahci,id=host")
    for port in range(2):
        qemu += drive(f"d{port}", make_image({"/a": b"%d\n" % port}))
        qemu += devices(f"ide-hd,drive=d{port},bus=host.{port}")
    servers = {
        "root": {"type": "scratch"},
        "home": {"type": "view", "mounts": {"/": "root"}, "media": "/media"},
    }
    commands = ["open ahci0", "open ahci1", "close ahci0", "open ahci0", "cat /media/ahci1/a"]
    run = boot(servers, {"shell": {"program": "shell", "root": "home"}}, qemu, commands=commands)
    assert (run.status, run.stderr, run.lines[-1]) == (0, "", "1")


def unit(registers, length=16):
    return struct.pack("<HHBBHQ", 0, length, 1, 0, 0, registers)


@pytest.mark.skipif(bool(KERNEL), reason="Pistachio's loader finds no ACPI tables")
@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        (unit(0xFED90000, length=17), "ACPI's DMAR table has an entry of a wrong length"),
        (unit(0xFED90000), "the IOMMU at 0xfed90000 is not there"),
        (unit(0x2000000), "the IOMMU at 0x2000000 is not there"),
    ],
    ids=["malformed", "absent", "in-ram"],
)
def test_a_wrong_table_is_named_and_the_disks_still_work(tmp_path, entries, complaint):
    (tmp_path / "dmar").write_bytes(bytes(12) + entries)
    noise(tmp_path / "disk")
    qemu = ["-acpitable", f"sig=DMAR,data={tmp_path / 'dmar'}", *attach("nvme", tmp_path / "disk")]
    run = run_steps(disk("nvme"), [("read:0:512", "ok")], qemu)
    assert re.fullmatch(f"root: {complaint}, so (its )?devices can reach all memory\n", run.stderr)


def test_an_app_gets_no_hardware():
    cases = {"program": str(BIN / "test-confinement"), "root": "disk", "args": ["app"]}
    run = boot({"disk": {"type": "ramdisk", "size": 4096}}, {"cases": cases})
    assert (run.status, run.lines) == (0, ["refused"]), run.stderr


@pytest.mark.parametrize("pattern", ["", "1", "0C0330", "1234:11e", "0c033000"])
def test_a_description_names_devices_by_class_or_ids(pattern):
    with pytest.raises(BaklavaError, match=r"devices\[1\]: must be a PCI class"):
        parse_description(f'devices = ["0c03", "{pattern}"]'.encode(), "server.toml")


def test_only_the_stack_file_grants_devices():
    with pytest.raises(BaklavaError, match="driver: must be true"):
        boot({"edu": {"type": str(BIN / "test-driver")}}, {})
