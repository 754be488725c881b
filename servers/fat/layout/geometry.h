// Where things are on a volume, as its boot sector says.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <utility>

#include "libfs/volume/dos/chain.h"
#include "servers/fat/layout/on_disk.h"

namespace fat {

// The value is the width of a table entry in bits.
enum class Type : std::uint8_t { fat12 = 12, fat16 = 16, fat32 = 32 };

inline std::string name_of(Type type) {
    return "fat" + std::to_string(std::to_underlying(type));
}

constexpr std::uint32_t max_fat12_clusters = 4084;
constexpr std::uint32_t max_fat16_clusters = 65524;
constexpr std::uint32_t max_fat32_clusters = 0x0ffffff5;

struct Geometry : Heap {
    Type type = Type::fat12;
    std::uint8_t media = 0; // each table starts with it
    Offset size = 0;
    std::uint32_t whole_clusters = 0; // the first so many lie on the device, which may end early
    Offset table_offset = 0;          // of the table to read
    Offset table_size = 0;
    std::uint32_t table_copies = 0; // to write, from that one on
    Offset root_offset = 0;         // before FAT32 the root is a fixed array
    std::uint32_t root_slots = 0;
    Cluster root_cluster = Cluster::none;
    Offset info_offset = 0;  // of the InfoSector; 0 if there is none
    Offset state_offset = 0; // of BootExtension::state; 0 if there is none
    ShortName label{};       // as the boot sector has it

    [[nodiscard]] std::uint32_t max_directory_clusters() const {
        return max_directory_slots * slot_size / cluster_size;
    }
    [[nodiscard]] Cluster cluster_of(const ShortSlot& slot) const {
        const std::uint32_t high = type == Type::fat32 ? slot.cluster_high & 0x0fffU : 0;
        return Cluster{high << 16 | slot.cluster_low};
    }
    void set_cluster(ShortSlot& slot, Cluster cluster) const {
        slot.cluster_low = static_cast<std::uint16_t>(cluster);
        if (type == Type::fat32) {
            slot.cluster_high = static_cast<std::uint16_t>(std::to_underlying(cluster) >> 16);
        }
    }
};

// The error is a sentence for the user, which says what the device holds if it is not FAT.
[[nodiscard]] std::expected<Geometry, std::string> read_geometry(Device& device);
// By the copy of its boot sector that FAT32 keeps.
[[nodiscard]] std::optional<Geometry> read_backup_geometry(Device& device);

} // namespace fat
