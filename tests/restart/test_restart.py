"""A workload checks its data while all kinds of server are killed: docs/internals/restart.md."""

import random
import zlib

from luks_volumes import decrypt_luks2, encrypt_luks2
from restart.torture import SEED, needs_restart, torture
from support import MIB, Image, tool

pytestmark = needs_restart

RULES = '[{ path = "/secret/**", allow = [] }, { path = "/**", allow = ["read", "write"] }]'


def volume(path, size=4 * MIB, mkfs=(), files=None) -> Image:
    """Its free clusters hold noise, so that stale bytes in a file would show."""
    path.write_bytes(random.Random(SEED).randbytes(size))
    tool("mkfs.fat", *mkfs, path)
    image = Image(path)
    image.add({"work/deep": None} | (files or {}))
    return image


def check(image: Image, directory: str, checksums: dict[str, int]):
    image.fsck()
    found = {
        f"{directory}/{path}": zlib.adler32(contents)
        for path, contents in image.tree("/work").items()
        if contents is not None
    }
    assert found == {path: each for path, each in checksums.items() if path.startswith(directory)}


def test_a_volume_inside_another_on_a_ramdisk(baklava, tmp_path):
    inner = volume(tmp_path / "inner.img", 2 * MIB, ("-F", "12"))
    volume(tmp_path / "outer.img", 8 * MIB, files={"inner.img": inner.path.read_bytes()})
    servers = f"""
server.ramdisk = {{ type = "ramdisk", image = "outer.img" }}
server.fat = {{ type = "fat", on = "ramdisk" }}
server.fat_inside = {{ type = "fat", on = "fat:/inner.img" }}
server.access = {{ type = "access", on = "fat_inside", rules = {RULES} }}
server.view = {{ type = "view", mounts = {{ "/out" = "fat:/work", "/in" = "access:/work" }} }}
"""
    saved = Image(tmp_path / "saved.img")
    checksums = torture(baklava, servers, ["/out", "/in"], ["--save", saved])
    check(saved, "/out", checksums)
    inner.path.write_bytes(saved.read("inner.img"))
    check(inner, "/in", checksums)


def test_an_encrypted_partition_on_virtio(baklava, tmp_path):
    key, luks, disk = (tmp_path / name for name in ("key", "luks", "disk.img"))
    key.write_bytes(b"open sesame")
    encrypt_luks2(volume(tmp_path / "plain.img", mkfs=("-s", "8")), luks, key)
    disk.write_bytes(bytes(MIB) + luks.read_bytes())
    tool("sfdisk", disk, input=b"label: dos\n1MiB,,L\n")
    servers = f"""
server.disk = {{ type = "disk", image = "disk.img" }}
server.partition = {{ type = "partition", on = "disk", number = 1 }}
server.crypt = {{ type = "crypt", on = "partition", key_file = "key" }}
server.cache = {{ type = "cache", on = "crypt", size = "1MiB" }}
server.fat = {{ type = "fat", on = "cache" }}
server.access = {{ type = "access", on = "fat", rules = {RULES} }}
"""
    checksums = torture(baklava, servers, ["/work"])
    luks.write_bytes(disk.read_bytes()[MIB:])
    check(decrypt_luks2(luks, key), "/work", checksums)


def test_two_disks_of_one_ahci_controller(baklava, tmp_path):
    images = [volume(tmp_path / f"{index}.img", mkfs=("-F", "16", "-s", "1")) for index in (0, 1)]
    servers = """
server.disk0 = { type = "disk", bus = "ahci", index = 0, image = "0.img" }
server.disk1 = { type = "disk", bus = "ahci", index = 1, image = "1.img" }
server.cache = { type = "cache", on = "disk0", size = "1MiB" }
server.fat0 = { type = "fat", on = "cache" }
server.fat1 = { type = "fat", on = "disk1" }
server.view = { type = "view", mounts = { "/0" = "fat0:/work", "/1" = "fat1:/work" } }
"""
    checksums = torture(baklava, servers, ["/0", "/1"])
    for index, image in enumerate(images):
        check(image, f"/{index}", checksums)


def test_an_sd_card(baklava, tmp_path):
    image = volume(tmp_path / "card.img", 4 * MIB, ("-F", "12"))
    servers = """
server.disk = { type = "disk", bus = "sd", image = "card.img" }
server.cache = { type = "cache", on = "disk", size = "1MiB" }
server.fat = { type = "fat", on = "cache" }
"""
    check(image, "/work", torture(baklava, servers, ["/work"]))


def test_a_usb_stick(baklava, tmp_path):
    image = volume(tmp_path / "stick.img", 4 * MIB, ("-F", "12"))
    servers = """
server.disk = { type = "disk", bus = "usb", image = "stick.img" }
server.fat = { type = "fat", on = "disk" }
"""
    check(image, "/work", torture(baklava, servers, ["/work"], added=["usb", "usb-storage"]))


def test_proxied_and_audited_on_nvme(baklava, tmp_path):
    image = volume(tmp_path / "disk.img", 34 * MIB, ("-F", "32", "-s", "1"))
    servers = f"""
server.disk = {{ type = "disk", bus = "nvme", image = "disk.img" }}
server.cache = {{ type = "cache", on = "disk", size = "1MiB" }}
server.fat = {{ type = "fat", on = "cache", bypass = false }}
server.access = {{ type = "access", on = "fat", bypass = false, rules = {RULES} }}
server.audit = {{ type = "audit", on = "access", log = "/audit.log" }}
"""
    check(image, "/work", torture(baklava, servers, ["/work"]))
