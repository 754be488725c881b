"""The image from `baklava iso`, on PCs that have no serial port."""

import pytest

from tests.pc import acpi_tables
from tests.pc.emulated_pc import make_iso_with, switch_on


@pytest.fixture
def make_iso(baklava, tmp_path):
    def make(*options):
        baklava("iso", *options, "-o", "my stack.iso")
        return tmp_path / "my stack.iso"

    return make


@pytest.mark.parametrize(
    ("firmware", "machine", "medium", "cursor", "name"),
    [("bios", "pc", "disk", "", "café ■"), ("uefi", "q35", "usb", " █", "café Ж")],
)
def test_session(make_iso, make_image, firmware, machine, medium, cursor, name):
    numbers = "".join(f"line {number}\n" for number in range(100))
    image = make_iso("--image", make_image({"/café Ж": b"", "/numbers": numbers.encode()}))
    bystander = make_image({"/a": b"the PC's own"}).path
    disk = ["-drive", f"if=virtio,format=raw,file={bystander.name}"]
    before = image.read_bytes(), bystander.read_bytes()
    prompt = rf"baklava:/\${cursor}\Z"
    with switch_on(image, firmware, machine, medium, options=disk) as pc:
        pc.see(rf"\AType help.*\n{prompt}")
        pc.type("cat num\t\n")
        lines = pc.see(rf"line 99\n{prompt}").splitlines()[:-1]
        assert len(lines) >= 24
        assert lines == numbers.splitlines()[-len(lines) :]

        pc.press("ctrl-l")
        pc.type("xcho ac")
        pc.press("left", "shift-b", "home", "delete", "e", "end", "caps_lock", "d", "shift-e", "1")
        pc.press("caps_lock", "z", "backspace", "ret")
        pc.see(rf"\Abaklava:/\$ echo aBcDe1\naBcDe1\n{prompt}")
        pc.press("up")
        pc.type(" > /new; cat /new; ls\n")
        pc.see(rf"ls\naBcDe1\n{name}\s+media\s+new\s+numbers\n{prompt}")

        pc.type("poweroff\n")
        assert pc.switched_off()
    assert (image.read_bytes(), bystander.read_bytes()) == before


def test_demo_with_no_keyboard_controller_and_no_acpi(make_iso):
    with switch_on(make_iso("-c", "ls /docs"), machine="pc,i8042=off,acpi=off") as pc:
        pc.see(r"recipe.txt\nroot: it is now safe to switch off\Z")


def test_devices_that_never_answer_are_named(make_iso):
    mute = []
    for port, value in (0x64, 0), (0x71, 255):
        mute += ["-chardev", f"null,id=p{port}"]
        mute += ["-device", f"isa-debugcon,chardev=p{port},iobase={port},readback={value}"]
    with switch_on(make_iso(), machine="pc,i8042=off", options=mute) as pc:
        pc.see(r"(?s)PS/2 controller does not answer.*real-time clock does not.*baklava:/\$")


def test_laptop_whose_keyboard_never_interrupts_and_whose_disks_are_hidden(make_iso, tmp_path):
    tables = acpi_tables.options(tmp_path, acpi_tables.madt((1, 23, 0)))
    with switch_on(make_iso(), options=[*tables, "-device", "megasas,addr=e"]) as pc:
        pc.see(r"baklava:/\$")
        pc.type("ls /docs\n")
        pc.see(r"(?s)RAID controller 00:0e\.0.*recipe.txt")


def test_stack_writes_to_the_disk_that_it_names_and_no_other(baklava, make_image, tmp_path):
    stack = baklava.stack("""
        server.disk = { type = "disk", bus = "ahci", index = 1 }
        server.fat = { type = "fat", on = "disk" }
        app.shell = { program = "shell", root = "fat" }
    """)
    made = baklava("iso", stack, "-o", "a.iso", "-c", "echo new > /a")
    assert "writes to that PC's ahci disk 1" in made.stderr
    other, named = make_image(), make_image()
    before = other.path.read_bytes()
    options = []
    for port, card in enumerate([other, named], 2):
        options += ["-drive", f"if=ide,index={port},format=raw,file={card.path.name}"]
    with switch_on(tmp_path / "a.iso", machine="q35", options=options) as pc:
        assert pc.switched_off()
    named.fsck()
    assert named.tree() == {"a": b"new\n"}
    assert other.path.read_bytes() == before


def test_large_pc_whose_low_memory_has_holes(tmp_path, monkeypatch):
    make_iso_with("cutmem 64M 65M; cutmem 160M 161M", "mmap", tmp_path / "holes.iso", monkeypatch)
    memory = ["-object", "memory-backend-ram,id=ram,size=8G,reserve=off"]
    with switch_on(
        tmp_path / "holes.iso", machine="pc,memory-backend=ram", memory="8G", options=memory
    ) as pc:
        assert "baklava:/$" in pc.see("baklava:/|panic")


def test_failed_mount_stays_on_the_screen(make_iso, tmp_path):
    (tmp_path / "junk.img").write_bytes(b"junk" * 65536)
    with switch_on(make_iso("--image", "junk.img")) as pc:
        pc.see(r"(?s)FAT.*switch off\Z")
        assert pc.is_on()


@pytest.mark.parametrize(
    ("cpu", "message"),
    [
        ("qemu64", "root: the 1073741824 bytes of disk don't fit in this machine's memory"),
        ("qemu32", "kernel panic: this processor lacks 64-bit mode"),
    ],
)
def test_failure_before_there_is_a_console(make_iso, tmp_path, cpu, message):
    with (tmp_path / "large.img").open("wb") as file:
        file.truncate(1 << 30)
    with switch_on(make_iso("--image", "large.img"), options=["-cpu", cpu]) as pc:
        pc.see(message)
        assert pc.is_on()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("card0.img", "one of the stack's own files"),
        ("no/a.iso", "No such file"),
        (".", "directory"),
    ],
)
def test_bad_destination(baklava, make_image, output, message):
    card = make_image({"/a": b"kept"})
    assert message in baklava("iso", "--image", card, "-o", output, status=2).stderr
    assert card.read("/a") == b"kept"
