// The entries of a master boot record, or of a record in the chain of logical partitions.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "libfs/common/types.h"

namespace block {

struct MbrEntry {
    std::uint8_t status;
    std::array<std::uint8_t, 3> first_address;
    std::uint8_t type;
    std::array<std::uint8_t, 3> last_address;
    std::uint32_t start;
    std::uint32_t sectors;

    [[nodiscard]] bool used() const { return sectors != 0; }
    [[nodiscard]] bool extended() const {
        return used() && (type == 0x05 || type == 0x0f || type == 0x85);
    }
    [[nodiscard]] fs::Extent bytes(fs::Offset base, fs::Offset sector_size) const {
        return {base + start * sector_size, sectors * sector_size};
    }
};
using MbrEntries = std::array<MbrEntry, 4>;

constexpr std::size_t mbr_entries_offset = 446;
constexpr std::size_t boot_signature_offset = 510;
static_assert(mbr_entries_offset + sizeof(MbrEntries) == boot_signature_offset);

// Each of these takes the first 512 bytes of a sector.

inline MbrEntries mbr_entries(fs::ConstBytes record) {
    MbrEntries entries;
    std::memcpy(&entries, &record[mbr_entries_offset], sizeof entries);
    return entries;
}

inline bool has_boot_signature(fs::ConstBytes record) {
    return record[boot_signature_offset] == std::byte{0x55} &&
           record[boot_signature_offset + 1] == std::byte{0xaa};
}

// A volume's boot sector has code or text here. mformat adds an entry for the volume itself.
inline bool has_partition_table(fs::ConstBytes record) {
    const MbrEntries entries = mbr_entries(record);
    const auto sound = [](const MbrEntry& each) { return (each.status & 0x7f) == 0; };
    const auto apart = [](const MbrEntry& each) { return each.used() && each.start != 0; };
    return has_boot_signature(record) && std::ranges::all_of(entries, sound) &&
           std::ranges::any_of(entries, apart);
}

} // namespace block
