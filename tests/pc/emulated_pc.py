"""A PC in QEMU with no serial port, seen and typed on from outside."""

import json
import re
import struct
import subprocess
import time
from contextlib import contextmanager
from functools import cache

from baklava import locations
from baklava.commands.iso import iso
from baklava.machine import iso as images
from baklava.machine.boot import UEFI_CODE, UEFI_VARIABLES
from baklava.machine.iso import FONT

PATIENCE_SECONDS = 90
KEYS = {" ": "spc", "\n": "ret", "\t": "tab", "/": "slash", ".": "dot", "-": "minus"}
KEYS |= {">": "shift-dot", "*": "shift-8", "!": "shift-1", ";": "semicolon"}
READABLE = [*map(chr, range(0x7E, 0x20, -1)), "é", "Ж"]


def make_iso_with(grub_commands, grub_module, image, monkeypatch):
    """The demo, with a GRUB that first changes the machine as some firmware would have."""
    template = (locations.BOOT_PROFILES / "grub.cfg.j2").read_text()
    (image.parent / "grub.cfg.j2").write_text(f"{grub_commands}; {template}")
    (image.parent / "native.toml").symlink_to(locations.BOOT_PROFILES / "native.toml")
    monkeypatch.setattr(locations, "BOOT_PROFILES", image.parent)
    monkeypatch.setattr(images, "GRUB_MODULES", f"{images.GRUB_MODULES} {grub_module}")
    iso(image)


@cache
def shapes():
    """The font's characters by their 8 by 16 pixels. Of two alike, the lower code wins."""
    font = FONT.read_bytes()
    (ascent,) = struct.unpack_from(">H", font, font.index(b"ASCE") + 8)
    index = font.index(b"CHIX") + 8
    (size,) = struct.unpack_from(">I", font, index - 4)
    offsets = {code: at for code, _, at in struct.iter_unpack(">IBI", font[index : index + size])}
    found = {bytes(128): " ", bytes([1] * 128): "█"}
    for character in READABLE:
        at = offsets[ord(character)]
        width, height, left, bottom = struct.unpack_from(">HHhh", font, at)
        bits = "".join(f"{byte:08b}" for byte in font[at + 10 : at + 42])
        pixels = bytearray(128)
        for i in range(width * height):
            pixels[(ascent - bottom - height + i // width) * 8 + left + i % width] = int(bits[i])
        found[bytes(pixels)] = character
    return found


class Pc:
    def __init__(self, process, folder, graphical):
        self.process, self.dump, self.graphical = process, folder / "screen", graphical
        self.events = []
        assert process.stdout.readline(), "QEMU did not start"
        self.ask("qmp_capabilities")

    def ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.process.stdin)
        self.process.stdin.flush()
        while "event" in (answer := json.loads(self.process.stdout.readline())):
            self.events.append(answer)
        return answer["return"]

    def press(self, *chords):
        for chord in chords:
            keys = [{"type": "qcode", "data": key} for key in chord.split("-")]
            self.ask("send-key", keys=keys, **{"hold-time": 5})
            time.sleep(0.03)

    def type(self, text):
        self.press(*(KEYS.get(c, f"shift-{c.lower()}" if c.isupper() else c) for c in text))

    def lines(self):
        if not self.graphical:
            self.ask("pmemsave", val=0xB8000, size=4000, filename=str(self.dump))
            text = self.dump.read_bytes()[::2].decode("cp437")
            return [text[start : start + 80].rstrip() for start in range(0, 2000, 80)]
        self.ask("screendump", filename=str(self.dump))
        _, size, _, colours = self.dump.read_bytes().split(b"\n", 3)
        width, height = map(int, size.split())
        lit = colours[1::3].translate(bytes([0] * 128 + [1] * 128))

        def cell(x, y):
            starts = range(y * width + x, (y + 16) * width, width)
            return shapes().get(b"".join(lit[start : start + 8] for start in starts), "?")

        rows = range(0, height - 15, 16)
        return ["".join(cell(x, y) for x in range(0, width - 7, 8)).rstrip() for y in rows]

    def see(self, pattern):
        """Waits until the screen matches, and gives its text."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not re.search(pattern, text := "\n".join(self.lines()).rstrip()):
            assert time.monotonic() < deadline, f"no {pattern!r} on the screen:\n{text}"
            time.sleep(0.3)
        return text

    def is_on(self):
        return self.ask("query-status")["running"]

    def switched_off(self):
        """Waits for the machine to stop. False if it did so by a reset."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.is_on():
            assert time.monotonic() < deadline, "\n".join(self.lines())
            time.sleep(0.1)
        self.is_on()
        reasons = [event["data"]["reason"] for event in self.events if event["event"] == "SHUTDOWN"]
        return reasons == ["guest-shutdown"]


@contextmanager
def switch_on(
    image, firmware="bios", machine="pc", medium="cd", memory="256M", options=(), iommu=False
):
    devices = {
        "cd": ["-device", "ide-cd,drive=boot,bootindex=0"],
        "disk": ["-device", "ide-hd,drive=boot,bootindex=0"],
        "usb": ["-device", "qemu-xhci", "-device", "usb-storage,drive=boot,bootindex=0"],
    }[medium]
    if iommu:  # It must precede the devices that it is to translate for.
        devices = ["-device", "intel-iommu,intremap=on", *devices]
    if firmware == "uefi":
        devices += ["-drive", f"if=pflash,format=raw,readonly=on,file={UEFI_CODE}"]
        devices += ["-drive", f"if=pflash,format=raw,snapshot=on,file={UEFI_VARIABLES}"]
    command = [
        *("qemu-system-x86_64", "-accel", "tcg", "-machine", machine, "-m", memory),
        *("-nodefaults", "-nic", "none", "-display", "none", "-device", "VGA", "-qmp", "stdio"),
        *("-no-reboot", "-no-shutdown", "-boot", "menu=on,splash-time=0"),
        *("-drive", f"id=boot,if=none,format=raw,file={image.name}", *devices, *options),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=image.parent, text=True, **pipes) as process:
        try:
            yield Pc(process, image.parent, graphical=firmware == "uefi")
        finally:
            process.kill()
