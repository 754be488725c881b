#include "libfs/block/foreign.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace block {
namespace {

using fs::Bytes;
using fs::Offset;
using fs::Result;
using namespace std::string_view_literals;

// A magic of two bytes can match by chance, so those come last.
constexpr std::array foreigners = {
    Foreign{3, "EXFAT   ", "exFAT"},
    Foreign{3, "NTFS    ", "NTFS"},
    Foreign{3, "-FVE-FS-", "BitLocker", "encrypted with BitLocker"},
    Foreign{0, "LUKS\xba\xbe", "LUKS", "encrypted with LUKS"},
    Foreign{0, "QFI\xfb", "qcow2", "a qcow2 image; `qemu-img convert -O raw` unpacks it"},
    Foreign{0, "KDMV", "VMDK", "a VMDK image; `qemu-img convert -O raw` unpacks it"},
    Foreign{0, "conectix", "VHD", "a dynamic VHD image; `qemu-img convert -O raw` unpacks it"},
    Foreign{64, "\x7f\x10\xda\xbe", "VDI", "a VDI image; `qemu-img convert -O raw` unpacks it"},
    Foreign{0, "vhdxfile", "VHDX", "a VHDX image; `qemu-img convert -O raw` unpacks it"},
    Foreign{0, "\xfd\x37zXZ\0"sv, "xz", "compressed with xz"},
    Foreign{0, "\x28\xb5\x2f\xfd", "zstd", "compressed with zstd"},
    Foreign{0, "\x1f\x8b\x08", "gzip", "compressed with gzip"},
    Foreign{0, "PK\x03\x04", "zip", "a zip archive"},
    Foreign{0, "XFSB", "XFS"},
    Foreign{0x8001, "CD001", "ISO 9660", "an ISO 9660 image"},
    Foreign{0x10040, "_BHRfS_M", "Btrfs"},
    Foreign{512, "EFI PART", "GPT", "a partitioned disk (GPT)"},
    Foreign{4096, "EFI PART", "GPT", "a partitioned disk (GPT)"},
    Foreign{1080, "\x53\xef", "ext", "ext2, ext3 or ext4"},
};

bool has_magic(Device& device, const Foreign& foreign) {
    std::array<char, 8> buffer{};
    const auto found = std::span(buffer).first(foreign.magic.size());
    return foreign.offset + found.size() <= device.size() &&
           device.read(foreign.offset, std::as_writable_bytes(found)) &&
           std::ranges::equal(found, foreign.magic);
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
    const auto* found = std::ranges::find_if(
        foreigners, [&](const Foreign& each) { return has_magic(device, each); });
    return found != foreigners.end() ? found : nullptr;
}

bool has_partition_table(fs::ConstBytes first_sector) {
    constexpr std::size_t boot_signature_offset = 510;
    constexpr std::uint16_t boot_signature = 0xaa55;
    struct Partition {
        std::uint8_t status;
        std::array<std::uint8_t, 3> first_address;
        std::uint8_t type;
        std::array<std::uint8_t, 3> last_address;
        std::uint32_t start;
        std::uint32_t sectors;
    };
    std::array<Partition, 4> table{};
    std::uint16_t signature = 0;
    std::memcpy(&table, &first_sector[boot_signature_offset - sizeof table], sizeof table);
    std::memcpy(&signature, &first_sector[boot_signature_offset], sizeof signature);
    const auto sound = [](const Partition& each) { return (each.status & 0x7f) == 0; };
    const auto used = [](const Partition& each) {
        return each.type != 0 && each.start != 0 && each.sectors != 0;
    };
    return signature == boot_signature && std::ranges::all_of(table, sound) &&
           std::ranges::any_of(table, used);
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
        return foreign->wording.empty() ? foreign->title : foreign->wording;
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
