"""Bochs has what QEMU lacks: a firmware's semaphore, 64-byte contexts, scratchpads, low speed."""

import random

import pytest

from tests.pc.test_bochs import shell_in_bochs, wait_for

# The first two ports are SuperSpeed's. With a USB keyboard, the PS/2 one gets no keys.
DEVICES = """
usb_xhci: enabled=1, port1=disk, options1="path:{}, speed:super"
usb_xhci: port3=keyboard, options3="speed:low"
usb_xhci: port4=disk, options4="path:{}, speed:high"
"""


@pytest.mark.long
def test_typed_copy_between_two_sticks_through_a_restart(baklava, make_image, tmp_path):
    files = {"large": random.Random(1).randbytes(700_000), "small": b"the small one"}
    source, target = make_image(files), make_image()
    stack = baklava.stack("""
        server.disk0 = { type = "disk", bus = "usb", index = 0 }
        server.disk1 = { type = "disk", bus = "usb", index = 1 }
        server.from = { type = "fat", on = "disk0" }
        server.to = { type = "fat", on = "disk1" }
        server.view = { type = "view", mounts = { "/a" = "from", "/b" = "to" } }
        app.shell = { program = "shell", root = "view" }
    """)
    baklava("iso", stack, "-o", "demo.iso")
    with shell_in_bochs(tmp_path, devices=DEVICES.format(source, target)) as display:
        display.type("cp a/small b; kill usb; cp a/large b; cat b/small\n")
        wait_for(lambda: display.shows(files["small"]))
    target.fsck()
    assert target.tree() == files
