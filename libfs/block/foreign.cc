#include "libfs/block/foreign.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

namespace block {
namespace {

using fs::Bytes;
using fs::Offset;
using fs::Result;
using namespace std::string_view_literals;

constexpr Foreign packed(Offset offset, std::string_view magic, std::string_view title,
                         std::string_view wording) {
    return {offset, magic, title, wording, {}, true};
}

// The host fills in IMAGE and OUT. Each command takes a file of any name.
constexpr auto vmdk = "a VMDK image; `qemu-img convert -f vmdk -O raw IMAGE OUT` converts it"sv;
constexpr auto zstd = "compressed with zstd; `zstd -dc IMAGE > OUT` unpacks it"sv;
constexpr auto lz4 = "compressed with lz4; `lz4 -dc IMAGE > OUT` unpacks it"sv;

// Nearest the start first, since older marks can survive further on.
constexpr std::array foreigners = {
    Foreign{3, "EXFAT   ", "exFAT"},
    Foreign{0, "QFI\xfb", "qcow2", "a qcow2 image"},
    Foreign{3, "NTFS    ", "NTFS"},
    Foreign{3, "-FVE-FS-", "BitLocker", "encrypted with BitLocker"},
    Foreign{0, "LUKS\xba\xbe", "LUKS", "encrypted with LUKS"},
    packed(0, "KDMV", "VMDK", vmdk),
    packed(0, "COWD", "VMDK", vmdk),
    packed(0, "# Disk DescriptorFile", "VMDK", vmdk),
    packed(0, "conectix", "VHD",
           "a dynamic VHD image; `qemu-img convert -f vpc -O raw IMAGE OUT` converts it"),
    packed(0, "vhdxfile", "VHDX",
           "a VHDX image; `qemu-img convert -f vhdx -O raw IMAGE OUT` converts it"),
    packed(0, "QED\0"sv, "QED",
           "a QED image; `qemu-img convert -f qed -O raw IMAGE OUT` converts it"),
    packed(0, "\x3a\xff\x26\xed", "Android-sparse",
           "an Android sparse image; `simg2img IMAGE OUT` converts it"),
    packed(0, "\x1f\x8b\x08", "gzip", "compressed with gzip; `gzip -dc IMAGE > OUT` unpacks it"),
    packed(0, "\xfd\x37zXZ\0"sv, "xz", "compressed with xz; `xz -dc IMAGE > OUT` unpacks it"),
    packed(0, "\x28\xb5\x2f\xfd", "zstd", zstd),
    packed(12, "\x28\xb5\x2f\xfd", "zstd", zstd), // pzstd begins with a frame to skip
    packed(4, "1AY&SY", "bzip2", "compressed with bzip2; `bzip2 -dc IMAGE > OUT` unpacks it"),
    packed(0, "\x04\x22\x4d\x18", "lz4", lz4),
    packed(0, "\x02\x21\x4c\x18", "lz4", lz4),
    packed(0, "PK\x03\x04", "zip", "a zip archive; `unzip IMAGE` unpacks it"),
    packed(0, "7z\xbc\xaf\x27\x1c", "7z", "a 7z archive; `7z x IMAGE` unpacks it"),
    Foreign{0, "XFSB", "XFS", {}, {108, 12}},
    Foreign{0, "hsqs", "SquashFS"},
    Foreign{32, "NXSB", "APFS"},
    packed(64, "\x7f\x10\xda\xbe", "VDI",
           "a VDI image; `qemu-img convert -f vdi -O raw IMAGE OUT` converts it"),
    Foreign{0x218, "LVM2 001", "LVM", "an LVM physical volume"},
    Foreign{1024, "H+\0\4"sv, "HFS+"},
    Foreign{1024, "\x10\x20\xf5\xf2", "F2FS"},
    Foreign{4086, "SWAPSPACE2", "swap", "Linux's swap space", {1052, 16}},
    Foreign{0x8001, "CD001", "ISO9660", "an ISO 9660 image", {0x8028, 32}},
    Foreign{0x10040, "_BHRfS_M", "Btrfs", {}, {0x1012b, 256}},
    Foreign{1080, "\x53\xef", "ext", "ext2, ext3 or ext4"},
};

bool has_magic(Device& device, Offset offset, std::string_view magic) {
    std::string found(magic.size(), '\0');
    return offset + found.size() <= device.size() &&
           device.read(offset, std::as_writable_bytes(std::span(found))) && found == magic;
}

Result<bool> is_zero(Device& device, Offset start, Offset end) {
    std::vector<std::byte> buffer(65536);
    for (Offset offset = start; offset < end; offset += buffer.size()) {
        const Bytes piece = Bytes(buffer).first(std::min<Offset>(buffer.size(), end - offset));
        TRY(device.read(offset, piece));
        // Each byte equals the next, and the first is zero.
        if (piece[0] != std::byte{0} ||
            std::memcmp(piece.data(), piece.data() + 1, piece.size() - 1) != 0) {
            return false;
        }
    }
    return true;
}

} // namespace

const Foreign* find_foreign(Device& device) {
    const auto* found = std::ranges::find_if(foreigners, [&](const Foreign& each) {
        return has_magic(device, each.offset, each.magic);
    });
    return found != foreigners.end() ? found : nullptr;
}

Result<bool> is_blank(Device& device) {
    const Offset size = device.size();
    const Offset margin = std::min<Offset>(size, 1 << 20);
    if (!TRY(is_zero(device, 0, margin))) {
        return false;
    }
    return is_zero(device, std::max(margin, size - margin), size);
}

std::string_view identify_foreign(Device& device) {
    if (device.size() == 0) {
        return "empty (cut short at 0 bytes)";
    }
    if (const Foreign* foreign = find_foreign(device)) {
        return foreign->words();
    }
    if (has_magic(device, 512, "EFI PART") || has_magic(device, 4096, "EFI PART")) {
        return "a partitioned disk (GPT)";
    }
    std::array<std::byte, atom_size> first_sector{};
    if (device.size() < atom_size || !device.read(0, first_sector)) {
        return {};
    }
    if (has_partition_table(first_sector)) {
        return "a partitioned disk (MBR)";
    }
    if (is_blank(device).value_or(false)) {
        return "all zeros; `format = true` in a stack file formats it";
    }
    return {};
}

} // namespace block
