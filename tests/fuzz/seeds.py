"""Sound inputs for each fuzz target, made by the real tools. The targets say their formats."""

import io
import os
import random
import re
import struct
import subprocess
import tarfile

from luks_volumes import PBKDF2, argon2, cryptsetup
from support import BIN, ENVIRONMENT, MIB, Baklava, Image, tool
from tests.pc import acpi_tables

LINE = 32

FILES = {
    "/a long file name.txt": b"1" + bytes(1500),
    "/B": b"2" + bytes(1100),
    "/EMPTY": b"",
    "/D/E/Ünï 名": b"3",
    "/D/F": None,
    **{f"/D/a name of four slots, number {n}": b"" for n in range(4)},
}


def lines(disk, choices=b""):
    result = [bytes(2) + choices.ljust(LINE, b"\0")]
    for number in range(min(len(disk) // LINE, 1 << 16)):
        if (line := disk[number * LINE : (number + 1) * LINE]) != bytes(LINE):
            result.append(struct.pack("<H", number) + line)
    return b"".join(result)


def fat(folder):
    choices = random.Random(1)
    for width, size in (12, 200 * 1024), (16, 2200 * 1024), (32, 33 * MIB):
        image = Image.create(
            folder / f"{width}.img", FILES, size, width, ["-a", "-s1", "-r16", "--invariant"]
        )
        disk = bytearray(image.path.read_bytes()[:MIB])
        disk[96:510] = bytes(414)  # Boot code would only soak up mutations.
        if width == 32:  # mtools takes a smaller one for FAT12.
            disk[32:36] = struct.pack("<I", 1400)
            disk[3072:4096] = disk[:96].ljust(1024, b"\0")
        for dirty in 0, 0xB9, 1:  # Clean, left by Baklava, and left by another system.
            disk[65 if width == 32 else 37] = dirty
            if width == 32:
                disk[516] = dirty & 0xFC
            yield lines(disk, b"\0" + choices.randbytes(17))
        # A hole in the root, which loses a directory.
        hole = disk.index(b"D          \x10")
        yield lines(disk[:hole] + bytes(LINE) + disk[hole + LINE :], b"\0" + choices.randbytes(17))
        # Both names of a rename that a power cut interrupted.
        old, new = disk.index(b"B          "), disk.index(b"EMPTY      ")
        disk[new + 11 : new + 32] = disk[old + 11 : old + 32]
        disk[old + 18 : old + 20], disk[new + 18 : new + 20] = b"\x98\xff", b"\x99\xff"
        yield lines(disk, b"\0" + choices.randbytes(17))


def exfat(folder):
    path = folder / "exfat.img"
    path.write_bytes(bytes(128 * 1024))
    tool("mkfs.exfat", "-c512", "-b512", "-L", "año", path)
    commands = ["mkdir -p /D/E /D/F", "echo 1 > /A", "echo 2 > /B", "truncate -s 1100 /A"]
    commands += ["touch /D/0 /D/1 /D/2 /D/3", "echo 3 > '/D/E/Ünï 名, of two slots'"]
    Baklava(folder).shell(*commands, options=["--image", path, "--save", path])
    disk = bytearray(path.read_bytes())
    # All that would only soak up mutations: boot code, the backup's, and most of the up-case table.
    for start, end in (120, 6144), (6144 + 120, 12288):
        disk[start:end] = bytes(end - start)
    table = disk.index("\1\2\3\4".encode("utf-16-le"), 12288) - 2
    disk[table + 256 : table + 5836] = bytes(5836 - 256)
    choices = random.Random(1)
    for flags, way in (0, 0), (0xA, 0), (2, 0), (0, 2):  # Left by Baklava, by another; salvaged.
        disk[106] = flags
        yield lines(disk, bytes([way]) + choices.randbytes(17))
    # Both names of a rename that a power cut interrupted.
    old, new = (disk.index(b"\xc1\0" + name + b"\0\0") - 64 for name in (b"A", b"B"))
    disk[new : new + 64] = disk[old : old + 64]
    disk[old + 16 : old + 20], disk[new + 16 : new + 20] = b"\x1c\xb8\x9f\xff", b"\x1d\xb8\x9f\xff"
    yield lines(disk, b"\0" + choices.randbytes(17))


def ext(folder):
    script = f"""
        rmdir lost+found\nmkdir d\nmkdir d/e\nsymlink link {"t" * 70}\nmknod pipe p
        write small a\nea_set a user.a {"v" * 120}\nea_set d user.b c\nln a d/twin
        sif a links_count 2\nwrite sparse b\nwrite small orphan\nunlink orphan
        sif <17> links_count 0\nssv last_orphan 17
    """
    (folder / "small").write_bytes(b"text")
    with (folder / "sparse").open("wb") as file:
        for block in 0, 2, 4, 6, 13, 300:
            file.seek(block * 1024)
            file.write(b"x")
    names = "".join(f"ln d/twin d/{n}{'n' * 240}\nexpand_dir d\n" for n in range(5))
    log = "jo {}\njw -b 300,301 -r 302 sparse\njw -b 302 sparse\njc\n".format
    choices = random.Random(1)
    # Checksums would stop most mutations, so only one volume has them.
    for options, more in (
        ("-t ext2 -I 128", ""),
        ("-t ext2 -I 128", names),
        ("-t ext3 -I 128 -O extent", log("-c")),
        ("-t ext4 -O ^metadata_csum,inline_data,bigalloc -C 2048", log("")),
        ("-t ext4 -I 128", log("-c -v 3")),
    ):
        path = folder / "ext.img"
        path.write_bytes(bytes(2 * MIB))
        tool("mke2fs", "-qF", "-b1024", "-N24", "-O", "^resize_inode", *options.split(), path)
        tool("debugfs", "-w", "-f", "-", path, input=(script + more).encode(), cwd=folder)
        if more == names:
            subprocess.run(["e2fsck", "-fyD", path], env=ENVIRONMENT, capture_output=True)
        # The padding of bitmaps would only soak up mutations.
        disk = re.sub(rb"\xff{600,}", lambda run: bytes(len(run[0])), path.read_bytes())
        for read_only in b"\0", b"\2":
            yield lines(disk, read_only + choices.randbytes(17))


def store(_folder):
    """Its lines are steps, and any will do. Some seeds have no forgery, so all is judged."""
    choices = random.Random(1)
    for kinds in range(3, 16), range(3, 16), range(4, 11), range(16), range(4):
        steps = (
            choices.randbytes(2) + bytes([choices.choice(kinds)]) + choices.randbytes(LINE - 1)
            for _ in range(10)
        )
        yield lines(b"", bytes(1) + choices.randbytes(17)) + b"".join(steps)


def tar(folder):
    top = folder / "top"
    (top / "d" / ("n" * 110)).mkdir(parents=True)
    (top / "d/file").write_text("text")
    (top / "link").symlink_to("t" * 120)
    os.link(top / "d/file", top / "twin")
    os.mkfifo(top / "fifo")
    with (top / "sparse").open("wb") as file:
        file.seek(8192)
        file.write(b"end")
    choices = random.Random(1)
    pax = "--format=pax", "--pax-option=delete=?time,SCHILY.xattr.user.a:=b,uid=7"
    for options in ["--format=gnu"], *([*pax, f"--sparse-version={v}"] for v in ("0.1", "1.0")):
        path = folder / "seed.tar"
        tool("tar", *options, "--sparse", "--sort=name", "--mtime=@1", "-cf", path, "-C", top, ".")
        yield lines(path.read_bytes(), b"\0" + choices.randbytes(17))


def partition(folder):
    volume = Image.create(folder / "volume.img", size=64 * 1024).path.read_bytes()[:64]
    yield lines(volume)
    for script in (
        "label: dos\nlabel-id: 1\n64,128,c\n256,1024,5\n320,128,6\n512,128,83\n",
        "label: gpt\ntable-length: 4\nfirst-lba: 34\n64,128,U\nstart=320,size=128,name=año\n",
    ):
        path = folder / "disk.img"
        path.write_bytes(bytes(MIB))
        tool("sfdisk", "--no-tell-kernel", "--no-reread", path, input=script.encode())
        disk = bytearray(path.read_bytes())
        disk[64 * 512 : 64 * 512 + 64] = volume
        yield lines(disk)
        disk[512] = 0
        yield lines(disk)


def qcow2(folder):
    path, choices = folder / "seed.qcow2", random.Random(1)
    writes = "write -z 3k 9k", "write -c -P 1 16k {}", "write -P 0 40k 1k", "write -P 2 41k 9"
    for cluster, options, then in (
        (512, "compat=0.10", ()),
        (512, "refcount_bits=2,compression_type=zstd", ("snapshot", "-c", "s", path)),
        (1024, "refcount_bits=64,lazy_refcounts=on", ("bitmap", "--add", path, "b")),
        (16384, "extended_l2=on", ("rebase", "-u", "-b", "b", "-F", "raw", path)),
    ):
        tool("qemu-img", "create", "-fqcow2", f"-ocluster_size={cluster},{options}", path, "128k")
        tool("qemu-io", "-tunsafe", *(f"-c{each.format(cluster)}" for each in writes), path)
        if then:
            tool("qemu-img", *then)
        image = path.read_bytes()
        yield lines(image, bytes([-(-len(image) // 1024), 0, 0]) + choices.randbytes(13))


def luks(folder):
    path, key = folder / "luks.img", folder / "key"
    key.write_text("secret")
    for options in ("--type", "luks1", *PBKDF2[2:]), PBKDF2, argon2(kib=32):
        path.write_bytes(bytes(4 * MIB))
        cryptsetup("luksFormat", "--key-file", key, "--offset", "4096", *options, path)
        header = path.read_bytes()
        yield b"\2" + header[:592] + header[4096:16384].partition(b"\0")[0] * (header[7] == 2)


def acpi(_folder):
    definitions = acpi_tables.table(b"SSDT", b"\x08_S5_\x12\x08\x04\x0a\x07\x0a\x05\0\0")
    fixed = acpi_tables.table(b"FACP", struct.pack("<28xI8xI11xB184x", 0x604, 0x608, 4))
    wiring = acpi_tables.madt((9, 9, acpi_tables.LEVEL))
    yield acpi_tables.in_memory(fixed, wiring, acpi_tables.hpet(), definitions)


def configuration(_folder):
    def strings(text):
        return text.replace("|", "\0").encode()

    manifest = strings(
        "baklava-manifest 1|console=program0|framed=1||"
        "kind=server|name=disk|type=ramdisk|program=program0|memory_address=4096|memory_size=9|"
        "memory_module=m|driver=1|device=0108|device_index=1|port=8|port_count=8|line=3|"
        "patience=3|restart=0||"
        "kind=app|name=shell|label=l|program=program0|on=disk|path=/a|"
        "argument=-x|environment=A=b|input=commands|operator=1||"
    )
    yield b"\0" + manifest
    bundle = io.BytesIO()
    with tarfile.open(fileobj=bundle, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in "manifest", "program0":
            member = tarfile.TarInfo(name)
            member.size = len(manifest)
            archive.addfile(member, io.BytesIO(manifest))
    yield b"\1" + bundle.getvalue()[:2048]
    yield b"\2" + (BIN / "fat").read_bytes()[:512]
    yield b"\3" + strings(
        "mounts.0.point=boot/Ünï|mounts.0.path=a/b/c.jpg|rules.0.app=sh*|rules.0.path=a/x/**|"
        "rules.0.allow=0|rules.1.path=a/**/?.j*|rules.1.allow=3|rules.1.only=true|rules.2.path=**|"
    )


def dmar(_folder):
    units = "0000 1800 0000 0000 0000d9fe00000000 0108 0000 0000 0200"
    units += "0000 2200 0100 0000 0010d9fe00000000 0308 0000 00f0 1f00 020a 0000 0000 0000 0100"
    reserved = "0100 2000 0000 0000 0000007b00000000 ffff017b00000000 0108 0000 0000 1400"
    yield bytes(48) + bytes.fromhex(units + reserved)
    yield bytes(48) + bytes.fromhex(
        "10b0 1c00 0200 4000 0000b8fe00000000 0000 0000 00000000 01000000"
    )


def usb(_folder):
    yield bytes.fromhex("12012003 00000009 81078155 00010102 0301")
    interface = "090400000208065000 07058102000400 06300f000000 07050202000400 06300f000000"
    yield bytes.fromhex(f"09023c000201008070 {interface} 090401000103010100 0705830308000a")
    yield bytes.fromhex("092904a900326400ff")
    yield bytes.fromhex("700006000000000a00000000280000000000")
    yield bytes.fromhex("17008000 0812040000")
    yield bytes(8) + b"Acme    Stick           1.00"
    yield bytes.fromhex("0000ffff00000200")


TARGETS = {
    seeds.__name__: seeds
    for seeds in (
        *(fat, exfat, ext, store, tar, partition, qcow2, luks),
        *(acpi, dmar, configuration, usb),
    )
}
