// The structures of the FAT specification. They are little-endian, like the only target.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "servers/fat/device.h"

namespace fat {

static_assert(std::endian::native == std::endian::little);

// Eight characters and three, padded with spaces, in the volume's code page.
using ShortName = std::array<std::uint8_t, 11>;

struct [[gnu::packed]] BootExtension {
    std::uint8_t drive;
    std::uint8_t state;
    std::uint8_t signature;
    std::uint32_t serial;
    ShortName label;
    std::array<char, 8> type;

    static constexpr std::uint8_t state_dirty = 1;
    static constexpr std::uint8_t short_signature = 0x28;
    static constexpr std::uint8_t full_signature = 0x29;
};

struct [[gnu::packed]] BootParameters {
    std::array<std::uint8_t, 3> jump;
    std::array<char, 8> maker;
    std::uint16_t sector_size;
    std::uint8_t cluster_sectors;
    std::uint16_t reserved_sectors;
    std::uint8_t tables;
    std::uint16_t root_slots;
    std::uint16_t sectors_16;
    std::uint8_t media;
    std::uint16_t table_sectors_16;
    std::uint16_t track_sectors;
    std::uint16_t heads;
    std::uint32_t hidden_sectors;
    std::uint32_t sectors_32;
};
static_assert(sizeof(BootParameters) == 36);

// On FAT32 this comes between the parameters and the extension.
struct [[gnu::packed]] BootParameters32 {
    std::uint32_t table_sectors;
    std::uint16_t flags;
    std::uint16_t version;
    std::uint32_t root_cluster;
    std::uint16_t info_sector;
    std::uint16_t backup_sector;
    std::array<std::uint8_t, 12> reserved;

    static constexpr std::uint16_t usual_backup_sector = 6;
    static constexpr std::uint16_t flag_no_mirroring = 0x80;
    static constexpr std::uint16_t active_table_mask = 0x0f;
};
static_assert(sizeof(BootParameters32) == 28);

constexpr std::size_t boot_signature_offset = 510;
constexpr std::uint16_t boot_signature = 0xaa55;

// FAT32's hints, which may be stale.
struct InfoSector {
    static constexpr std::uint32_t lead_value = 0x41615252;
    static constexpr std::uint32_t middle_value = 0x61417272;
    static constexpr std::uint32_t unknown = 0xffffffff;

    std::uint32_t lead = lead_value;
    std::array<std::uint8_t, 480> reserved{};
    std::uint32_t middle = middle_value;
    std::uint32_t free_clusters = unknown;
    std::uint32_t next_free = unknown;
    std::array<std::uint8_t, 12> reserved_too{};
    std::uint32_t trail = 0xaa550000;

    [[nodiscard]] bool valid() const { return lead == lead_value && middle == middle_value; }
};
static_assert(sizeof(InfoSector) == 512);

// A directory is an array of slots. An entry is a ShortSlot, after the LongSlots of its long name.
constexpr std::uint32_t max_directory_slots = 65536;
constexpr std::uint8_t mark_end = 0x00;
constexpr std::uint8_t mark_erased = 0xe5;
constexpr std::uint8_t mark_literal_e5 = 0x05;

constexpr std::uint8_t attribute_read_only = 0x01;
constexpr std::uint8_t attribute_label = 0x08;
constexpr std::uint8_t attribute_directory = 0x10;
constexpr std::uint8_t attribute_archive = 0x20;
constexpr std::uint8_t attribute_long_name = 0x0f;
constexpr std::uint8_t attribute_mask = 0x3f;

constexpr std::uint8_t case_lower_base = 0x08;
constexpr std::uint8_t case_lower_extension = 0x10;

struct ShortSlot {
    ShortName name;
    std::uint8_t attributes;
    std::uint8_t case_flags;
    std::uint8_t created_hundredths;
    std::uint16_t created_time;
    std::uint16_t created_date;
    std::uint16_t accessed_date;
    std::uint16_t cluster_high; // means something else before FAT32
    std::uint16_t modified_time;
    std::uint16_t modified_date;
    std::uint16_t cluster_low;
    std::uint32_t size;
};
static_assert(sizeof(ShortSlot) == slot_size);

constexpr bool is_directory(const ShortSlot& entry) {
    return (entry.attributes & attribute_directory) != 0;
}

constexpr bool is_in_use(const ShortSlot& slot) {
    return slot.name[0] != mark_end && slot.name[0] != mark_erased;
}

constexpr bool is_long(const ShortSlot& slot) {
    return is_in_use(slot) && (slot.attributes & attribute_mask) == attribute_long_name;
}

struct LongSlot {
    static constexpr std::uint8_t order_last = 0x40;
    static constexpr std::size_t units = 13;

    std::uint8_t order;
    std::array<std::uint8_t, 10> first_units;
    std::uint8_t attributes;
    std::uint8_t type;
    std::uint8_t checksum;
    std::array<std::uint8_t, 12> middle_units;
    std::uint16_t cluster;
    std::array<std::uint8_t, 4> last_units;
};
static_assert(sizeof(LongSlot) == slot_size);

constexpr std::size_t max_long_slots = 20;
constexpr std::uint64_t max_file_size = 0xffffffff;

constexpr ShortName dot_name = {'.', ' ', ' ', ' ', ' ', ' ', ' ', ' ', ' ', ' ', ' '};
constexpr ShortName dot_dot_name = {'.', '.', ' ', ' ', ' ', ' ', ' ', ' ', ' ', ' ', ' '};

} // namespace fat
