#include "servers/fat/foreign.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "servers/fat/layout/on_disk.h"

namespace fat {
namespace {

using namespace std::string_view_literals;

struct Magic {
    Offset offset;
    std::string_view bytes;
    std::string_view kind;
};

constexpr std::string_view gpt = "a partitioned disk (GPT)";

// A magic of two bytes can match by chance, so those come last.
constexpr std::array magics = {
    Magic{3, "EXFAT   ", "exFAT, which is not supported"},
    Magic{3, "NTFS    ", "NTFS"},
    Magic{3, "-FVE-FS-", "encrypted with BitLocker"},
    Magic{0, "LUKS\xba\xbe", "encrypted with LUKS"},
    Magic{0, "QFI\xfb", "a qcow2 image; `qemu-img convert -O raw` unpacks it"},
    Magic{0, "KDMV", "a VMDK image; `qemu-img convert -O raw` unpacks it"},
    Magic{0, "conectix", "a dynamic VHD image; `qemu-img convert -O raw` unpacks it"},
    Magic{64, "\x7f\x10\xda\xbe", "a VDI image; `qemu-img convert -O raw` unpacks it"},
    Magic{0, "vhdxfile", "a VHDX image; `qemu-img convert -O raw` unpacks it"},
    Magic{0, "\xfd\x37zXZ\0"sv, "compressed with xz"},
    Magic{0, "\x28\xb5\x2f\xfd", "compressed with zstd"},
    Magic{0, "\x1f\x8b\x08", "compressed with gzip"},
    Magic{0, "PK\x03\x04", "a zip archive"},
    Magic{0, "XFSB", "XFS"},
    Magic{0x8001, "CD001", "an ISO 9660 image"},
    Magic{0x10040, "_BHRfS_M", "Btrfs"},
    Magic{512, "EFI PART", gpt},
    Magic{4096, "EFI PART", gpt},
    Magic{1080, "\x53\xef", "ext2, ext3 or ext4"},
};

bool matches(Device& device, const Magic& magic) {
    std::array<char, 8> found{};
    const std::size_t length = magic.bytes.size();
    return magic.offset + length <= device.size() &&
           device.read(magic.offset, bytes_of(found).first(length)) &&
           std::string_view(found.data(), length) == magic.bytes;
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

bool has_partition_table(ConstBytes first_sector) {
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
    for (const Magic& magic : magics) {
        if (matches(device, magic)) {
            return magic.kind;
        }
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

} // namespace fat
