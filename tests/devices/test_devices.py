"""Drivers and their devices are held to what is theirs. driver/ does what confinement.cc says."""

import re
from pathlib import Path

import pytest

from baklava.errors import BaklavaError
from baklava.machine.bundle import Bundle
from baklava.stack.description import parse_description
from disk.test_disk import attach, boot, devices, disk, noise
from guest_cases import expect_all_ok
from support import BIN, outlives_a_task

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
    add_apps = Bundle.add_apps

    def add_drivers(bundle, *arguments):
        add_apps(bundle, *arguments)
        bundle._records[-1].append(("driver", 1))

    monkeypatch.setattr(Bundle, "add_apps", add_drivers)


@outlives_a_task
@pytest.mark.parametrize("kind", MACHINES)
def test_confinement(tmp_path, apps_are_drivers, kind):
    machine, own = MACHINES[kind]
    noise(tmp_path / "disk")
    spare = [f"{EDU},addr=1e"] if kind == "open" else []
    qemu = devices(*own, *spare) + attach("nvme", tmp_path / "disk")
    servers = {"disk": disk("nvme"), "edu": {"type": str(BIN / "test-driver"), "driver": True}}
    cases = {"program": str(BIN / "test-confinement"), "root": "edu", "args": [kind]}
    run = boot(servers, {"cases": cases}, qemu, machine)
    assert run.status == 0, (run.lines, run.stderr, run.log)
    expect_all_ok(run, Path("tests/devices/confinement.cc"))
    blocked = re.findall(
        r"^root: edu crashed: its device (\S+) tried to (read|write to) the page at 0x\w+000,"
        r" which the IOMMU blocked\nroot: restarting edu$",
        run.stderr,
        re.MULTILINE,
    )
    name = "01:03.0" if kind == "bridge" else "00:06.0"
    assert blocked == [(name, verb) for verb in ("write to", "read", "write to") if kind != "open"]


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
