"""Bochs is a second PC, which shares no device and no firmware with QEMU."""

import os
import re
import select
import subprocess
import time
import tty
from contextlib import contextmanager

import pytest

from tests.pc.emulated_pc import make_iso_with

CONFIGURATION = """
megs: 128
cpu: model={model}, ips=50000000, reset_on_triple_fault=0
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path=demo.iso, status=inserted
boot: cdrom
com1: enabled=0
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
log: bochs.log
"""


def wait_for(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Display:
    """The terminal on which Bochs shows its screen, and from which it takes keys."""

    def __init__(self, file):
        self.file, self.shown = file, b""
        tty.setraw(file)

    def shows(self, word):
        while select.select([self.file], [], [], 0)[0]:
            self.shown += self.file.read(4096)
        return word in self.shown

    def type(self, text):
        for character in text:
            self.file.write(character.encode())
            time.sleep(0.05)


@contextmanager
def shell_in_bochs(folder, model="core2_penryn_t9600", devices=""):
    """Boots the folder's demo.iso, and at the end has the shell switch the machine off."""
    (folder / "bochsrc").write_text(CONFIGURATION.format(model=model) + devices)
    (folder / "debugger").write_text("continue\nquit\n")  # Debian's build starts in its debugger.
    output = folder / "output"
    with (
        output.open("wb") as file,
        subprocess.Popen(
            ["stdbuf", "-oL", "bochs", "-q", "-f", "bochsrc", "-rc", "debugger"],
            cwd=folder,
            env=os.environ | {"TERM": "linux"},
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        ) as bochs,
    ):
        try:
            name = wait_for(lambda: re.search(r'screen "(/dev/pts/\d+)"', output.read_text()))[1]
            with os.fdopen(os.open(name, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as terminal:
                display = Display(terminal)
                wait_for(lambda: display.shows(b"baklava:/$"))
                yield display
                display.type("poweroff\n")
                bochs.wait(60)
        finally:
            bochs.kill()
    assert "ACPI control: soft power off" in (folder / "bochs.log").read_text()


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "grub_commands"),
    [("core2_penryn_t9600", "true"), ("corei7_skylake_x", "wrmsr 0x1B 0xFEE00D00")],
    ids=["as it is", "firmware that leaves x2APIC on"],
)
def test_shell_takes_keys_and_switches_off(tmp_path, monkeypatch, model, grub_commands):
    make_iso_with(grub_commands, "wrmsr", tmp_path / "demo.iso", monkeypatch)
    with shell_in_bochs(tmp_path, model) as display:
        display.type("ls docs\n")
        wait_for(lambda: display.shows(b"recipe.txt"))
    log = (tmp_path / "bochs.log").read_text()
    assert ("Read 00000000:fee00d00 from MSR_APICBASE" in log) == ("wrmsr" in grub_commands)
