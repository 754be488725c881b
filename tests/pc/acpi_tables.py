"""ACPI tables of a test's own making, and a PC that has those and no others."""

import struct

IO_APIC, HPET = 0xFEC00000, 0xFED00000
LEVEL = 0b1101


def table(signature, body):
    head = struct.pack("<4sIB", signature, 36 + len(body), 1)
    return head + bytes([-sum(head + body) % 256]).ljust(27, b"\0") + body


def damaged(sound):
    return sound[:-1] + bytes([sound[-1] ^ 1])


def madt(*overrides, address=IO_APIC):
    """Each override is an ISA line, the input where it arrives, and its flags."""
    entries = struct.pack("<BBBxII", 1, 12, 0, address, 0)
    for override in (0, 2, 0), *overrides:
        entries += struct.pack("<BBxBIH", 2, 10, *override)
    return table(b"APIC", struct.pack("<II", 0xFEE00000, 1) + entries)


def fadt(timer_port):
    return table(b"FACP", struct.pack("<40xI11xB24x", timer_port, 4))


def hpet(address=HPET):
    return table(b"HPET", struct.pack("<8xQ4x", address))


def in_memory(*tables):
    """The root pointer, the list and the tables, as if at address 0."""
    first = 48 + 36 + 4 * len(tables)
    places = [first + sum(map(len, tables[:count])) for count in range(len(tables))]
    pointer = struct.pack("<8s8xI28x", b"RSD PTR ", 48)
    return pointer + table(b"RSDT", struct.pack(f"<{len(tables)}I", *places)) + b"".join(tables)


def options(folder, *tables):
    """QEMU's own tables are turned off, and SeaBIOS is told to load and link these."""
    name = b"opt/tables"
    pointers = [16, *range(48 + 36, 48 + 36 + 4 * len(tables), 4)]
    steps = [
        struct.pack("<I56sIB", 1, name, 16, 2),  # put it below 1 MiB
        *(struct.pack("<I56s56sIB", 2, name, name, offset, 4) for offset in pointers),
        struct.pack("<I56sIII", 3, name, 8, 0, 20),  # the root pointer's checksum
    ]
    (folder / "tables").write_bytes(in_memory(*tables))
    (folder / "linker").write_bytes(b"".join(step.ljust(128, b"\0") for step in steps))
    return [
        *("-machine", "acpi=off"),
        *("-fw_cfg", f"name=opt/tables,file={folder}/tables"),
        *("-fw_cfg", f"name=etc/table-loader,file={folder}/linker"),
    ]
