"""The disk server on QEMU's SD card. card_test.cc has what real cards do besides."""

import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from baklava.machine.qemu import Accelerator, Settings
from baklava.machine.run import run_stack
from baklava.machine.session import Streams
from baklava.stack.load import parse_stack
from support import BIN, KERNEL, MIB, outlives_a_task

PHOTO = random.Random(1).randbytes(600_001)
CARD = {"disk": {"type": "disk", "bus": "sd"}}
NO_ADMA = 0x057034B4
VERSION_3_AT_200_MHZ = "sd-spec-version=3,capareg=0x1578C8B4"


def boot(servers, app, qemu=(), commands=None, stdin=None):
    settings = Settings(
        kernel=Path(KERNEL) if KERNEL else None,
        accelerator=Accelerator.TCG,
        timeout=60,
        qemu_arguments=qemu,
    )
    streams = Streams(stdin=stdin)
    stack = parse_stack({"server": servers, "app": app})
    outcome = run_stack(stack, settings, streams, commands)
    return outcome, streams.stdout.getvalue().decode(), streams.stderr.getvalue().decode()


def steps(root, *words):
    return {f"on-{root}": {"program": str(BIN / "test-disk"), "root": root, "args": list(words)}}


def reader(file, options="id=reader"):
    drive = f"id=card,if=none,format=raw,file={file}"
    return ["-drive", drive, "-device", f"sdhci-pci,{options}", "-device", "sd-card,drive=card"]


@pytest.mark.parametrize("machine", ["pc"])
def test_copy(baklava, make_image, machine):
    """The image's size is no power of two, as QEMU's cards are."""
    card = make_image({"/DCIM/IMG 1.jpg": PHOTO}, size=5 * MIB)
    baklava.shell(
        "cp -r /DCIM /copy", options=["--disk", card, "--bus", "sd", "--machine", machine]
    )
    card.fsck()
    assert card.tree("/copy") == {"IMG 1.jpg": PHOTO}
    assert card.path.stat().st_size == 5 * MIB


def test_each_card_ends_with_its_image(tmp_path):
    sizes = {"small": 3 * 512, "large": (1 << 40) + MIB}
    servers, apps = {}, {}
    for index, (name, size) in enumerate(sizes.items()):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
        servers[name] = {"type": "disk", "bus": "sd", "index": index, "image": str(tmp_path / name)}
        apps |= steps(name, f"fill:{size - 1030}:1030", f"fill:{size}:1")
    outcome, out, error = boot(servers, apps)
    assert (outcome.status, error) == (0, "")
    for name, size in sizes.items():
        assert f"fill:{size}:1 no_space" in out
        with (tmp_path / name).open("rb") as file:
            file.seek(size - 1031)
            assert file.read() == b"\0" + b"x" * 1030


@pytest.mark.parametrize("options", [f"capareg={NO_ADMA}", VERSION_3_AT_200_MHZ])
def test_other_readers(tmp_path, options):
    image = tmp_path / "card"
    image.write_bytes(PHOTO[: MIB // 4])
    outcome, out, error = boot(CARD, steps("disk", "churn:1"), reader(image, options))
    assert (outcome.status, out, error) == (0, "churn:1 ok\n", "")
    assert image.read_bytes() == bytes(255 - byte for byte in PHOTO[: MIB // 4])


@pytest.mark.parametrize(("step", "operation"), [("read", "read"), ("fill", "write")])
def test_an_error_that_qemu_hides_ends_the_run(tmp_path, step, operation):
    (tmp_path / "card").write_bytes(bytes(MIB))
    rule = {"event": f"{operation}_aio", "iotype": operation, "sector": 8}
    file = {"driver": "file", "filename": str(tmp_path / "card")}
    node = {"file": {"driver": "blkdebug", "image": file, "inject-error": [rule]}}
    qemu = reader("json:" + json.dumps(node).replace(",", ",,"))
    outcome, _, _ = boot(CARD, steps("disk", f"{step}:4096:512"), qemu)
    assert (outcome.status, outcome.clean) == (3, False)
    assert f"the host could not {operation} an SD card's image" in outcome.problem


@pytest.mark.parametrize("restart", ["", pytest.param("kill disk", marks=outlives_a_task)])
def test_a_card_that_was_out_is_never_used_again(make_image, restart):
    """QEMU's cards all have one serial number, so only the removal tells this one from the next."""
    first, second = make_image(size=MIB), make_image(size=MIB)
    untouched = second.path.read_bytes()
    ours, theirs = socket.socketpair()
    qemu = [*reader(first.path), "-qmp", f"unix:{first.path}.qmp,server=on,wait=off"]

    def swap():
        deadline = time.monotonic() + 50
        while b"synced" not in first.path.read_bytes() and time.monotonic() < deadline:
            time.sleep(0.05)
        with ours, socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(f"{first.path}.qmp")
            change = {"device": "card", "filename": str(second.path), "format": "raw"}
            monitor.sendall(b'{"execute": "qmp_capabilities"}')
            command = {"execute": "blockdev-change-medium", "arguments": change, "id": "swap"}
            monitor.sendall(json.dumps(command).encode())
            assert "return" in next(line for line in monitor.makefile() if '"swap"' in line)
            ours.sendall(b"go\n")

    servers = CARD | {"fat": {"type": "fat", "on": "disk"}}
    shell = {"shell": {"program": "shell", "root": "fat", "operator": True}}
    script = f"echo 1 > /kept; sync; echo synced > /mark; head -n 1; {restart or 'true'}"
    with ThreadPoolExecutor() as pool, theirs:
        swapping = pool.submit(swap)
        commands = [f"{script}; echo 2 > /late; sync"]
        outcome, _, error = boot(servers, shell, qemu, commands, theirs.fileno())
        swapping.result()
    assert outcome.status != 0
    assert "the medium has been taken out" in error
    assert second.path.read_bytes() == untouched
    assert first.read("/kept") == b"1\n"
