"""Bochs is a second PC, which shares no device and no firmware with QEMU."""

import os
import subprocess

CONFIGURATION = """
megs: 128
cpu: model=core2_penryn_t9600, ips=50000000, reset_on_triple_fault=0
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path=demo.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
log: bochs.log
"""


def test_shell_runs_and_switches_off(baklava, tmp_path):
    baklava("iso", "-o", "demo.iso", "-c", "echo from Bochs > /a", "-c", "cat /a", "-c", "ls /docs")
    (tmp_path / "bochsrc").write_text(CONFIGURATION)
    (tmp_path / "debugger").write_text("continue\nquit\n")  # Debian's build starts in its debugger.
    subprocess.run(
        ["bochs", "-q", "-f", "bochsrc", "-rc", "debugger"],
        cwd=tmp_path,
        env=os.environ | {"TERM": "vt100"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )
    assert "ACPI control: soft power off" in (tmp_path / "bochs.log").read_text()
    lines = (tmp_path / "serial.txt").read_text().splitlines()
    assert {"from Bochs", "recipe.txt"} <= set(lines)
