"""The little that the host reads of an image, to choose a stack, is bounded."""

import struct
from pathlib import Path

from baklava.stack import luks
from support import MIB


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def test_many_partitions_with_huge_luks_headers(tmp_path):
    image = bytearray(5 * MIB)
    struct.pack_into("<4xB3xII", image, 446, 0xEE, 1, 1)
    image[510] = 0x55
    struct.pack_into("<8s64xQII", image, 512, b"EFI PART", 2, 2**32 - 1, 128)
    for index in range(200):
        struct.pack_into("<16s16xQ", image, 1024 + 128 * index, b"used", MIB // 512)
    struct.pack_into(">6sHQ", image, MIB, b"LUKS\xba\xbe", 2, 4 * MIB)
    (tmp_path / "card.img").write_bytes(image)

    before = bytes_read()
    volumes = luks.volumes_on(tmp_path / "card.img")
    assert volumes[1].is_luks
    assert bytes_read() - before < 33 * MIB
