// Partition tables. Nothing here can write, and nothing on a disk is trusted.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "libfs/block/device.h"
#include "libfs/block/mbr.h"

namespace partition {

using block::Device;
using block::has_boot_signature;
using fs::Extent;
using fs::Offset;

// The error is a sentence for the user.
template <typename T>
using Explained = std::expected<T, std::string>;
using Refusal = std::unexpected<std::string>;

// The start of a sector, which holds all of an MBR or a boot sector whatever the sector's size.
using Record = std::array<std::byte, 512>;

// What a partition is for, by its type.
enum class Purpose : std::uint8_t {
    data,
    exchange, // data, in one of the types that Windows and macOS give to a stick's
    efi,
    firmware, // boot code, or room that a system reserves
};

struct Partition {
    unsigned number = 0;
    Extent bytes{}; // may lie beyond the disk; both numbers are at most fs::max_offset
    std::string name;
    bool extended = false; // it holds logical partitions
    std::string flaw;      // why it can't be used, to follow "partition N"
    Purpose purpose = Purpose::data;
};

struct Table {
    std::vector<Partition> partitions;
    std::vector<Extent> own_bytes;     // where the table itself lies
    std::vector<std::string> warnings; // damage that was got around
};

enum class Scheme : std::uint8_t { none, mbr, gpt };

// Which table the first sector claims that there is.
[[nodiscard]] Scheme scheme_of(const Record& first);

[[nodiscard]] Explained<Table> read_mbr(Device& disk, const Record& first, Offset sector_size);

// A GPT shows its sector size by where its headers are. `likely_sector_size` is tried first.
[[nodiscard]] Explained<Table> read_gpt(Device& disk, const Record& first,
                                        Offset likely_sector_size);

// The last sector that a protective MBR covers, or 0.
[[nodiscard]] Offset last_protected_sector(const Record& first);

constexpr Offset other_sector_size(Offset size) {
    return size == 512 ? 4096 : 512;
}

template <typename T>
T load(fs::ConstBytes bytes, std::size_t offset) {
    T value;
    std::memcpy(&value, bytes.subspan(offset, sizeof value).data(), sizeof value);
    return value;
}

inline Offset end_of(const Extent& extent) {
    return extent.offset + extent.length;
}

} // namespace partition
