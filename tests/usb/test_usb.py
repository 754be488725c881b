"""The USB servers against QEMU's devices. The host tests have those that QEMU lacks."""

import io
import json
import os
import random
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from baklava.machine.qemu import Accelerator, Machine, Settings
from baklava.machine.run import run_stack
from baklava.machine.session import Streams
from baklava.stack.load import parse_stack
from baklava.stack.services import with_services
from baklava.stack.values import Place
from disk.test_disk import EIO, app, boot, devices, disk, drive, error, inverted, noise, run_steps
from guest_cases import expect_all_ok
from support import BIN, KERNEL, MIB, Run, outlives_a_task

XHCI = "qemu-xhci,id=xhci,addr=5"
SHELL = {"shell": {"program": "shell", "root": "top"}}


def stick(path, **faults):
    return drive("d", path, **faults) + devices(XHCI, "usb-storage,drive=d")


def start(stack, qemu, streams):
    settings = Settings(
        kernel=Path(KERNEL) if KERNEL else None,
        accelerator=Accelerator.TCG,
        machine=Machine.Q35,
        timeout=100,
        qemu_arguments=qemu,
    )
    return run_stack(stack, settings, streams)


class User:
    """Sits at a running machine's shell, and plugs things in."""

    def __init__(self, monitor, keys, streams):
        self.monitor, self.keys, self.streams = monitor.makefile("rw"), keys, streams
        self.count = 0

    def ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor)
        self.monitor.flush()
        while (answer := json.loads(self.monitor.readline())).keys() & {"event", "QMP"}:
            pass
        assert "return" in answer, answer
        return answer["return"]

    def see(self, pattern, stream="stdout"):
        deadline = time.monotonic() + 30
        while not re.search(pattern, text := getattr(self.streams, stream).getvalue().decode()):
            assert time.monotonic() < deadline, (pattern, text, self.streams.stderr.getvalue())
            time.sleep(0.02)

    def begin(self, command):
        self.count += 1
        os.write(self.keys, f"{command}\necho ended {self.count}\n".encode())

    def run(self, command):
        """Gives all that was printed on stderr meanwhile."""
        before = self.streams.stderr.tell()
        self.begin(command)
        self.see(f"ended {self.count}\n")
        return self.streams.stderr.getvalue()[before:].decode()

    def type(self, text):
        for key in text:
            chord = {" ": ["spc"], "\n": ["ctrl", "j"]}.get(
                key, ["shift"] * key.isupper() + [key.lower()]
            )
            for down, keys in (True, chord), (False, chord[::-1]):
                events = [{"down": down, "key": {"type": "qcode", "data": each}} for each in keys]
                self.ask("input-send-event", events=[{"type": "key", "data": x} for x in events])
            time.sleep(0.1)  # QEMU's keyboard keeps 16 events.


def attended(stack, qemu, actions):
    """Runs `actions` on a User. Gives the run's status."""
    reading, writing = os.pipe()
    streams = Streams(log=io.BytesIO(), stdin=reading)
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind("monitor")
        listener.listen()
        listener.settimeout(60)

        def attend():
            try:
                user = User(listener.accept()[0], writing, streams)
                user.ask("qmp_capabilities")
                actions(user)
            finally:
                os.close(writing)

        attending = pool.submit(attend)
        outcome = start(stack, [*qemu, "-qmp", "unix:monitor"], streams)
        os.close(reading)
        attending.result()
    assert not outcome.problem
    return outcome.status


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("machine", ["pc", *([] if KERNEL else ["legacy-free"])])
def test_copy(baklava, make_image, machine):
    source = random.Random(1)
    files = {f"IMG {size}.jpg": source.randbytes(size) for size in (0, 1, 4097, 70_001, 2 * MIB)}
    card = make_image({f"/DCIM/{name}": data for name, data in files.items()})
    options = ["--disk", card, "--bus", "usb", "--machine", machine]
    baklava.shell("cp -r /DCIM /copy", options=options)
    card.fsck()
    assert card.tree("/copy") == card.tree("/DCIM") == files


def test_many_media_at_once():
    """On two controllers, one with no MSI; at three speeds; in a reader; beside other devices."""
    names = [f"usb{index}" for index in range(6)]
    before = {name: noise(Path(name), MIB // 4) for name in [*names, "unnamed", "disc"]}
    qemu = [word for name in before for word in drive(name, name)] + devices(
        XHCI,
        "usb-storage,drive=usb0,bus=xhci.0,port=1",
        "usb-bot,id=reader,bus=xhci.0,port=2",
        "scsi-hd,bus=reader.0,lun=0,drive=usb1",
        "scsi-cd,bus=reader.0,lun=1,drive=disc",
        "scsi-hd,bus=reader.0,lun=2,removable=on,drive=empty",
        "scsi-hd,bus=reader.0,lun=3,drive=usb2,logical_block_size=4096,physical_block_size=4096",
        "nec-usb-xhci,id=old,addr=6,p3=0,msi=off,msix=off",
        "usb-storage,drive=usb3,bus=old.0,port=1",
        "usb-hub,bus=old.0,port=2,port-power=on",
        "usb-tablet,bus=old.0,port=2.1",
        "usb-hub,bus=old.0,port=2.3",
        "usb-storage,drive=usb4,bus=old.0,port=2.3.8",
        "usb-storage,drive=usb5,bus=old.0,port=2.4",
        "usb-storage,drive=unnamed,bus=old.0,port=3",
    )
    qemu += ["-drive", "id=empty,if=none"]
    run = boot(
        {name: disk("usb", index=index) for index, name in enumerate(names)},
        {f"on-{name}": app(name, [f"churn:{seed}"]) for seed, name in enumerate(names)},
        qemu,
    )
    assert sorted(run.lines) == [f"churn:{seed} ok" for seed in range(6)], run.stderr
    assert (run.status, run.stderr) == (0, "")
    for name, contents in before.items():
        assert Path(name).read_bytes() == (inverted(contents) if name in names else contents)
    assert "usb2: 64 sectors of 4096 bytes at 00:05.0 port 2 unit 3" in run.log
    assert "usb4: 512 sectors of 512 bytes at 00:06.0 port 2.3.8" in run.log


def test_errors_are_eio_and_pass():
    """Also uses sector numbers of more than 32 bits."""
    path, far = Path("disk"), (1 << 41) + 12345
    with path.open("wb") as file:
        file.truncate(far // MIB * MIB + MIB)
    errors = [error("read", MIB), error("write", 2 * MIB), error("flush")]
    steps = [
        *((f"read:{MIB}:4096", result) for result in (EIO, "ok")),
        *((f"fill:{2 * MIB}:4096", result) for result in (EIO, "ok")),
        *(("flush", result) for result in (EIO, "ok")),
        (f"fill:{far}:9000", "ok"),
    ]
    run = run_steps(disk("usb"), steps, stick(path, errors=errors))
    assert "disk: a read of sectors 2048 to 2055 failed" in run.stderr
    with path.open("rb") as file:
        for offset, length in (2 * MIB, 4096), (far, 9000):
            file.seek(offset - 1)
            assert file.read(length + 2) == b"\0" + b"x" * length + b"\0"


def test_time_out_is_eio_and_a_reset():
    """The first write uses up 2.5 s of the throttle, and the second waits for that."""
    contents = noise(path := Path("disk"))
    steps = [
        ("fill:0:65536", "ok"),
        ("fill:0:512", EIO),
        ("read:0:65536", "ok"),
        ("flush", EIO),
        ("flush", "ok"),
    ]
    run = run_steps(disk("usb", timeout=1), steps, stick(path, throttle="bps-write=25000"))
    assert "was not completed; resetting the device" in run.stderr
    assert path.read_bytes() == b"x" * 65536 + contents[65536:]


def test_a_missing_disk_lists_the_others():
    noise(Path("disk"))
    run = boot({"usb": disk("usb", index=1, timeout=1)}, {"steps": app("usb", [])}, stick("disk"))
    assert run.status == 1
    assert run.stderr == "usb: there is no usb disk 1; this machine has usb 0 (00:05.0 port 1)\n"


def test_rights_and_stalls():
    noise(Path("disk"))
    program = {"program": str(BIN / "test-usb"), "root": "disk"}
    stack = parse_stack({"server": {"disk": disk("usb")}, "app": {"cases": program}})
    places = [Place("usb", "/keyboard"), Place("usb", "/storage"), Place("usb-storage")]
    stack.apps["cases"] = replace(stack.apps["cases"], also_on=places)
    streams = Streams()
    outcome = start(stack, stick("disk") + devices("usb-kbd"), streams)
    expect_all_ok(Run(outcome.status, streams.stdout.getvalue(), ""), "tests/usb/guest.cc")


@outlives_a_task
def test_keyboards_come_and_go_and_outlast_restarts():
    stack = parse_stack({"server": {"top": {"type": "scratch"}}, "app": SHELL})

    def actions(user):
        def echo(word):
            user.type(f"echo {word}\n")
            user.see(f"(?m)^{word}$")

        user.run("stats; caps")
        echo("Hub")
        user.ask("device_del", id="hub")
        user.see("port 5: pulled", "log")
        user.ask("device_add", driver="usb-kbd", bus="xhci.0", port="2")
        user.see("port 6: 0627:0001 at high speed", "log")
        echo("new")
        assert user.run("kill usb-keyboard; kill usb") == ""
        for name in "usb", "usb-keyboard":
            user.see(f"{name} restarted", "log")
        echo("on")

    qemu = devices(XHCI, "usb-hub,id=hub,bus=xhci.0,port=1", "usb-kbd,bus=xhci.0,port=1.2")
    qemu += ["-machine", "i8042=off"]
    assert attended(with_services(stack, keyboard=True), qemu, actions) == 0


def test_what_takes_the_place_of_a_pulled_stick_or_card_is_left_alone(make_image):
    """Each is followed by its twin: the same model, serial number and contents."""
    pulled, card = (make_image({"/kept": b"kept"}, size=8 * MIB) for _ in range(2))
    twins = {Path(name): each.path.read_bytes() for name, each in (("a", pulled), ("b", card))}
    for path, contents in twins.items():
        path.write_bytes(contents)
    servers = {"top": {"type": "view", "mounts": {"/stick": "fat0", "/card": "fat1"}}}
    for index in 0, 1:
        servers[f"disk{index}"] = disk("usb", index=index)
        servers[f"fat{index}"] = {"type": "fat", "on": f"disk{index}"}
    qemu = [*drive("d", pulled, throttle="bps-write=500000"), *drive("twin", "a")]
    qemu += [*drive("card", card), *devices(XHCI, "usb-storage,id=s,drive=d,port=1,serial=S")]
    qemu += devices("usb-bot,id=reader,port=2", "scsi-hd,id=slot,drive=card,removable=on")

    def actions(user):
        assert user.run("echo safe > /stick/synced; echo safe > /card/synced; sync") == ""
        user.begin("dd if=/dev/zero of=/stick/big bs=64K count=100")
        while max(x["stats"]["wr_bytes"] for x in user.ask("query-blockstats")) < 300_000:
            time.sleep(0.02)
        user.ask("device_del", id="s")
        user.ask("device_add", driver="usb-storage", drive="twin", port="1", serial="S")
        user.see("dd: .*Input/output error", "stderr")
        user.see("disk0: the medium at 00:05.0 port 1 has been pulled out or changed", "stderr")
        user.see("(?s)port 1: pulled.*port 1: 46f4:0001", "log")
        assert "Input/output error" in user.run("echo lost > /stick/later; sync")

        user.ask("blockdev-change-medium", id="slot", filename="b", format="raw", force=True)
        assert "disk1: the medium at" in user.run("echo lost > /card/later; sync")

    assert attended(parse_stack({"server": servers, "app": SHELL}), qemu, actions) == 1
    for path, contents in twins.items():
        assert path.read_bytes() == contents
    for image in pulled, card:
        assert (image.read("/kept"), image.read("/synced")) == (b"kept", b"safe\n")
