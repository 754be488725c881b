"""The disk server against QEMU's devices. steps.cc is the app that most of these run."""

import io
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from baklava.machine.bundle import Bundle
from baklava.machine.qemu import Accelerator, Machine, Settings
from baklava.machine.run import run_stack
from baklava.machine.session import Streams
from baklava.stack.load import parse_stack
from guest_cases import expect_all_ok
from support import BIN, KERNEL, MIB, outlives_a_task

BUSES = ["virtio", "ahci", "nvme"]
EIO = "input_output"
EVERYTHING = [{"path": "/**", "allow": ["read", "write"]}]

needs_an_iommu = pytest.mark.skipif(bool(KERNEL), reason="Pistachio needs the legacy devices")


@dataclass
class Boot:
    status: int
    lines: list[str]
    stderr: str
    log: str

    def count(self, server, what):
        return int(re.search(rf"^{server}: .*?(\d+) {what}", self.log, re.MULTILINE)[1])


def boot(servers, apps, qemu=(), machine="pc", commands=None) -> Boot:
    stack = parse_stack({"server": servers, "app": apps})
    settings = Settings(
        kernel=Path(KERNEL) if KERNEL else None,
        accelerator=Accelerator.TCG,
        machine=Machine(machine),
        timeout=60,
        qemu_arguments=qemu,
    )
    streams = Streams(log=io.BytesIO())
    outcome = run_stack(stack, settings, streams, commands)
    out, error, log = (
        stream.getvalue().decode() for stream in (streams.stdout, streams.stderr, streams.log)
    )
    assert not outcome.problem, (outcome.problem, out, error, log)
    return Boot(outcome.status, out.splitlines(), error, log)


def disk(bus, **keys):
    return {"type": "disk", "bus": bus, **keys}


def app(root, steps, **keys):
    return {"program": str(BIN / "test-disk"), "root": root, "args": list(steps), **keys}


def run_steps(server, steps, qemu=(), machine="pc") -> Boot:
    """`steps` are pairs of a step and the result that it must have."""
    run = boot({"disk": server}, {"steps": app("disk", (step for step, _ in steps))}, qemu, machine)
    assert run.lines == [f"{step} {result}" for step, result in steps], run.stderr
    assert run.status == 0, run.stderr
    return run


def noise(path, size=MIB):
    contents = random.Random(path.name).randbytes(size)
    path.write_bytes(contents)
    return contents


def inverted(contents):
    return contents.translate(bytes(range(255, -1, -1)))


def raised(contents):
    return contents.translate(bytes([*range(1, 256), 0]))


def drive(name, path, errors=(), throttle=None):
    """QEMU's arguments for a host file, with blkdebug rules or limits on its speed."""
    node = {"driver": "file", "filename": str(path)}
    if errors:
        node = {"driver": "blkdebug", "image": node, "inject-error": list(errors)}
    name_of_file = "json:" + json.dumps({"driver": "raw", "file": node}).replace(",", ",,")
    limits = f",throttling.{throttle}" if throttle else ""
    return ["-drive", f"id={name},if=none,werror=report,file={name_of_file}{limits}"]


def devices(*descriptions):
    return [word for description in descriptions for word in ("-device", description)]


def attach(bus, path, **faults):
    """One disk, in slot 5."""
    return drive("d", path, **faults) + devices(
        *{
            "virtio": ["virtio-blk-pci,drive=d,addr=5"],
            "ahci": ["ich9-ahci,id=host,addr=5", "ide-hd,drive=d,bus=host.0"],
            "nvme": ["nvme,drive=d,serial=d,addr=5"],
        }[bus]
    )


def error(operation, offset=None, once=True):
    event = {"read": "read_aio", "write": "write_aio", "flush": "flush_to_disk"}[operation]
    place = {} if offset is None else {"sector": offset // 512}
    return {"event": event, "iotype": operation, "errno": 5, "once": once, **place}


@pytest.fixture
def apps_are_drivers(monkeypatch):
    add_apps = Bundle.add_apps

    def add_drivers(bundle, *arguments):
        add_apps(bundle, *arguments)
        devices = [field for field in bundle._records[-2] if field[0] == "device"]
        bundle._records[-1] += [("driver", 1), ("device_shared", 1), *devices]
        bundle._records[-2].append(("device_shared", 1))

    monkeypatch.setattr(Bundle, "add_apps", add_drivers)


@pytest.mark.parametrize(
    "machine", ["pc", "q35", pytest.param("legacy-free", marks=needs_an_iommu)]
)
@pytest.mark.parametrize("bus", BUSES)
def test_copy(baklava, make_image, bus, machine):
    source = random.Random(1)
    files = {f"IMG {size}.jpg": source.randbytes(size) for size in (0, 1, 4097, 70_001, 2 * MIB)}
    card = make_image({f"/DCIM/{name}": data for name, data in files.items()})
    options = ["--disk", card, "--bus", bus, "--machine", machine, "-v"]
    run = baklava.shell("cp -r /DCIM /copy", options=options)
    in_place = int(re.search(r"(\d+) bytes in place", run.stderr)[1])
    assert in_place > 3 * MIB if machine == "legacy-free" else in_place == 0
    card.fsck()
    assert card.tree("/copy") == card.tree("/DCIM") == files


@pytest.mark.parametrize("machine", ["pc", "q35"])
def test_many_disks_at_once(tmp_path, machine):
    """Six servers on at most four interrupt lines, beside disks that nobody names."""
    names = ["virtio0", "virtio1", "ahci1", "ahci2", "nvme0", "nvme1"]
    before = {name: noise(tmp_path / name) for name in [*names, "ahci0", "virtio2"]}
    large = "logical_block_size=4096,physical_block_size=4096"
    qemu = [word for name in before for word in drive(name, tmp_path / name)] + devices(
        "pci-testdev,membar=4G",  # so that the firmware puts 64-bit BARs above 4 GiB
        "pci-bridge,id=outer,chassis_nr=1",
        "pci-bridge,id=inner,chassis_nr=2,bus=outer,addr=1",
        "virtio-blk-pci,drive=virtio0,queue-size=4",
        f"virtio-blk-pci,drive=virtio1,bus=inner,addr=1.0,multifunction=on,{large}",
        "virtio-blk-pci,drive=virtio2,bus=inner,addr=1.3,disable-legacy=on",
        "ich9-ahci,id=host",
        "ide-cd,bus=host.0",
        "ide-hd,drive=ahci0,bus=host.1",
        "ide-hd,drive=ahci1,bus=host.3",
        "ide-hd,drive=ahci2,bus=host.5,physical_block_size=4096",
        "nvme,drive=nvme0,serial=a,mdts=2",
        "nvme,id=second,serial=b,bus=outer,addr=2",
        f"nvme-ns,drive=nvme1,bus=second,nsid=3,{large}",
    )
    run = boot(
        {name: disk(name[:-1], index=int(name[-1])) for name in names},
        {f"on-{name}": app(name, [f"churn:{n}", f"scatter:{n}"]) for n, name in enumerate(names)},
        qemu,
        machine,
    )
    expected = [f"{step}:{seed} ok" for step in ("churn", "scatter") for seed in range(6)]
    assert sorted(run.lines) == expected, run.stderr
    assert run.status == 0
    for name, contents in before.items():
        after = raised(inverted(contents)) if name in names else contents
        assert (tmp_path / name).read_bytes() == after
    depths = {name: run.count(name, "in flight") for name in names}
    assert depths.pop("virtio0") in (1, 64)  # Debian 13's QEMU ignores `queue-size`.
    assert min(depths.values()) >= 32, depths
    for name in "virtio1", "nvme1":
        assert f"{name}: 256 sectors of 4096 bytes" in run.log


@pytest.mark.parametrize("bus", BUSES)
def test_errors_are_eio_and_pass(tmp_path, bus):
    """Also uses sector numbers of more than 32 bits."""
    path, far = tmp_path / "disk", (1 << 41) + 12345
    with path.open("wb") as file:
        file.truncate(far // MIB * MIB + MIB)
    errors = [error("read", MIB), error("write", 2 * MIB), error("flush")]
    errors += [error("read", 40960, once=False), error("write", 81920, once=False)]
    steps = [
        ("readbut:40960", "ok"),
        ("fillbut:81920", "ok"),
        *((f"read:{MIB}:4096", result) for result in (EIO, "ok")),
        *((f"fill:{2 * MIB}:4096", result) for result in (EIO, "ok")),
        *(("flush", result) for result in (EIO, "ok")),
        (f"fill:{far}:9000", "ok"),
    ]
    run = run_steps(disk(bus), steps, attach(bus, path, errors=errors))
    assert "disk: a read of sectors 2048 to 2055 failed" in run.stderr
    assert "disk: a read of sectors 80 to 87 failed" in run.stderr
    with path.open("rb") as file:
        blocks = [file.read(4096) == b"x" * 4096 for _ in range(64)]
        assert blocks == [number % 2 == 0 and number != 20 for number in range(64)]
        for offset, length in (2 * MIB, 4096), (far, 9000):
            file.seek(offset - 1)
            assert file.read(length + 2) == b"\0" + b"x" * length + b"\0"


@pytest.mark.parametrize("bus", BUSES)
def test_time_out_is_eio_and_a_reset(tmp_path, bus):
    """The first write uses up 2.5 s of the throttle, and the second waits for that."""
    path = tmp_path / "disk"
    contents = noise(path)
    steps = [
        ("fill:0:262144", "ok"),
        ("fill:0:512", EIO),
        ("read:0:262144", "ok"),
        ("flush", EIO),
        ("flush", "ok"),
    ]
    run = run_steps(disk(bus, timeout=1), steps, attach(bus, path, throttle="bps-write=100000"))
    assert "was not completed; resetting the device" in run.stderr
    assert path.read_bytes() == b"x" * 262144 + contents[262144:]


@needs_an_iommu
@pytest.mark.parametrize("bus", BUSES)
def test_an_iommu_lets_the_device_use_the_clients_pages(tmp_path, bus):
    path = tmp_path / "disk"
    contents = noise(path)
    steps = [
        ("inplace:1", EIO),
        *(
            (step, "ok")
            for step in ("inplace:1", "inplace:16", "badloans", "released", "scatter:1")
        ),
    ]
    errors = [error("read", 700 * 1024)] * (2 if bus == "ahci" else 1)  # AHCI tries again, alone.
    run = run_steps(disk(bus), steps, attach(bus, path, errors=errors), "legacy-free")
    assert path.read_bytes() == raised(raised(raised(contents)))
    assert 5 * MIB + MIB // 2 < run.count("disk", "bytes in place") < 7 * MIB
    assert run.stderr == "disk: a read of sectors 0 to 2047 failed\n"


@needs_an_iommu
def test_a_device_that_ignores_the_iommu_gets_no_loan(tmp_path):
    contents = noise(tmp_path / "disk")
    qemu = attach("virtio", tmp_path / "disk")
    qemu[-1] += ",iommu_platform=off"
    run = run_steps(disk("virtio"), [("scatter:1", "ok")], qemu, "legacy-free")
    assert (tmp_path / "disk").read_bytes() == raised(contents)
    assert run.count("disk", "bytes in place") == 0


@outlives_a_task
@pytest.mark.parametrize(
    ("bus", "machine"), [("nvme", "pc"), *((bus, "legacy-free") for bus in BUSES)]
)
def test_a_kill_with_commands_in_flight(tmp_path, bus, machine):
    """The throttle keeps the reads, and then the writes, in flight for half a second each."""
    path = tmp_path / "disk"
    contents = noise(path)
    qemu = attach(bus, path, throttle="bps-total=2000000")
    run = boot(
        {"disk": disk(bus)}, {"steps": app("disk", ["kills:350"], operator=True)}, qemu, machine
    )
    assert run.lines == ["kills:350 ok"], run.stderr
    assert path.read_bytes() == raised(contents)
    assert run.status == 0


@pytest.mark.parametrize("bus", BUSES)
@pytest.mark.parametrize("muted", [False, True], ids=["interrupts", "none"])
def test_interrupts_are_used_but_not_needed(tmp_path, apps_are_drivers, bus, muted):
    """The throttle makes the server wait. Each read is one command."""
    noise(tmp_path / "disk")
    steps = [("mute:5", "ok")] * muted + [("read:100:262144", "ok")] * 30
    run = run_steps(disk(bus), steps, attach(bus, tmp_path / "disk", throttle="iops-read=50"))
    at_start = {"virtio": 0, "ahci": 1, "nvme": 5}[bus]
    assert run.count("disk", "waits") == at_start + 30
    assert (run.count("disk", "interrupts") <= at_start + 1) == muted


def test_a_cache_writes_small_files_back_together(baklava, make_image):
    files = {f"{number}.txt": str(number).encode() * 300 for number in range(40)}
    card = make_image({f"/notes/{name}": data for name, data in files.items()}, mkfs=("-s", "8"))
    run = baklava.shell("cp -r /notes /copy", options=["--disk", card, "--bus", "ahci", "-v"])
    assert int(re.search(r"(\d+) in flight", run.stderr)[1]) >= 16
    card.fsck()
    assert card.tree("/copy") == files


def test_a_waiting_server_still_hears_that_a_task_ended(make_image):
    """`mortal` ends while the disk server awaits an interrupt for the shell."""
    card = make_image({"/big": bytes(MIB)})
    servers = {"disk": disk("virtio"), "fat": {"type": "fat", "on": "disk"}}
    apps = {"shell": {"program": "shell", "root": "fat"}, "mortal": app("disk", ["sleep:400"])}
    qemu = attach("virtio", card, throttle="bps-read=700000")
    run = boot(servers, apps, qemu, commands=["sha256sum /big", "caps"])
    assert run.status == 0, run.stderr
    assert "sleep:400 ok" in run.lines
    assert not [line for line in run.lines if line.endswith("for mortal")]


def test_read_only(tmp_path):
    """The key holds on a disk that could be written, and a device's own word counts too."""
    path = tmp_path / "disk"
    contents = noise(path)
    steps = [("read:0:512", "ok"), ("fill:0:512", "read_only"), ("flush", "ok")]
    run_steps(disk("ahci", read_only=True), steps, attach("ahci", path))
    locked = attach("virtio", path)
    locked[1] += ",readonly=on"
    run_steps(disk("virtio"), steps, locked)
    assert path.read_bytes() == contents


def test_a_missing_disk_lists_the_others(tmp_path):
    noise(tmp_path / "disk")
    qemu = attach("ahci", tmp_path / "disk") + devices("ide-cd,bus=ide.2")
    run = boot({"disk": disk("ahci", index=1)}, {"steps": app("disk", [])}, qemu, "q35")
    assert run.status == 1
    assert "disk: there is no ahci disk 1; this machine has ahci 0 (00:05.0 port 0)\n" in run.stderr
    run = boot({"disk": disk("nvme")}, {"steps": app("disk", [])}, qemu[:-2])
    assert "there is no nvme disk 0; this machine has an ahci controller (00:05.0)\n" in run.stderr


@pytest.mark.parametrize(
    ("bus", "operation"), [("virtio", "read"), ("ahci", "write"), ("nvme", "flush")]
)
def test_errors_reach_the_shell_through_the_whole_stack(make_image, bus, operation):
    mark = b"the file's own bytes"
    card = make_image({"/padding": bytes(4 * MIB)})
    card.add({"/file": mark.ljust(4096), "/new": b"new"})
    place = None if operation == "flush" else card.path.read_bytes().index(mark)
    servers = {
        "disk": disk(bus),
        "partition": {"type": "partition", "on": "disk"},
        "cache": {"type": "cache", "on": "partition"},
        "fat": {"type": "fat", "on": "cache"},
        "guard": {"type": "access", "on": "fat", "rules": EVERYTHING},
    }
    commands = (
        ["cat /file"] if operation == "read" else ["dd if=/new of=/file conv=notrunc", "sync"]
    )
    run = boot(
        servers,
        {"shell": {"program": "shell", "root": "guard"}},
        attach(bus, card, errors=[error(operation, place, once=False)]),
        commands=commands,
    )
    assert run.status == 1
    assert re.search(r"^(cat|dd|sync): .*Input/output error", run.stderr, re.MULTILINE), run.stderr


@pytest.mark.parametrize("ending", ["exit", "rename", pytest.param("kill", marks=outlives_a_task)])
def test_appends_that_a_bad_sector_loses_are_told(make_image, ending):
    card = make_image({"/bad": b"BAD!", "/shaky/OLD": b""})
    errors = [error("write", card.find(mark), once=False) for mark in (b"BAD!", b"OLD        ")]
    servers = {
        "disk": disk("virtio"),
        "fat": {"type": "fat", "on": "disk"},
        "guard": {"type": "access", "on": "fat", "rules": EVERYTHING},
    }
    program = {"program": str(BIN / "test-bad-sectors"), "root": "guard", "operator": True}
    run = boot(
        servers, {"cases": program | {"args": [ending]}}, attach("virtio", card, errors=errors)
    )
    expect_all_ok(run, Path("tests/libfs/guest/bad_sectors.cc"))
    assert run.stderr.count("bytes that were appended to a file could not be stored") == 1
    assert run.status != 0
    assert (card.read("/bad"), card.read("/good")) == (b"BAD!", b"kepttoo")
