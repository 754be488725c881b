// The structures of the exFAT specification. They are little-endian, like the only target.
#pragma once

#include <array>
#include <bit>

#include "libfs/volume/dos/chain.h"

namespace exfat {

using namespace dos;

static_assert(std::endian::native == std::endian::little);

// All of exFAT's checksums and hashes are this one, in 16 or 32 bits.
template <typename Sum>
[[nodiscard]] constexpr Sum add_up(Sum sum, ConstBytes bytes) {
    for (const std::byte byte : bytes) {
        sum = static_cast<Sum>(std::rotr(sum, 1) + std::to_integer<Sum>(byte));
    }
    return sum;
}

struct BootSector {
    std::array<std::uint8_t, 3> jump;
    std::array<char, 8> name;
    std::array<std::uint8_t, 53> zeros;
    std::uint64_t partition_sector;
    std::uint64_t sectors;
    std::uint32_t table_sector;
    std::uint32_t table_sectors;
    std::uint32_t heap_sector;
    std::uint32_t clusters;
    Cluster root;
    std::uint32_t serial;
    std::uint16_t revision;
    std::uint16_t flags; // the checksum leaves out this and `percent_in_use`
    std::uint8_t sector_shift;
    std::uint8_t cluster_shift; // in sectors
    std::uint8_t tables;
    std::uint8_t drive;
    std::uint8_t percent_in_use;
    std::array<std::uint8_t, 7> reserved;
    std::array<std::uint8_t, 390> code;
    std::uint16_t signature;

    static constexpr std::array<char, 8> own_name = {'E', 'X', 'F', 'A', 'T', ' ', ' ', ' '};
    static constexpr std::uint16_t own_signature = 0xaa55;
    static constexpr std::uint16_t second_table_active = 1;
    static constexpr std::uint16_t dirty = 2;
    static constexpr std::uint16_t clear_to_zero = 8;
    static constexpr std::uint8_t unknown_percent = 0xff;
};
static_assert(sizeof(BootSector) == atom_size);

// A boot region ends with a sector of its checksum, and its backup follows it.
constexpr std::uint32_t region_sectors = 12;
constexpr std::uint32_t max_clusters = 0xfffffff5;
constexpr std::uint32_t max_cluster_size = 32 << 20;
constexpr Offset max_directory_size = 256 << 20;
constexpr std::size_t max_label_units = 11;

// What the table holds, beside a cluster's successor.
constexpr Cluster bad_cluster{0xfffffff7};
constexpr Cluster end_of_chain{0xffffffff};

// The first byte of a slot.
enum Type : std::uint8_t {
    type_end = 0,
    type_filler = 0x41, // any other value without `type_in_use` would do
    type_bitmap = 0x81,
    type_up_case = 0x82,
    type_label = 0x83,
    type_file = 0x85,
    type_stream = 0xc0,
    type_name = 0xc1,

    type_benign = 0x20,
    type_secondary = 0x40,
    type_in_use = 0x80,
};

constexpr std::uint8_t may_allocate = 1;
constexpr std::uint8_t no_chain = 2; // the clusters are neighbours, and the table says nothing

constexpr std::uint16_t attribute_read_only = 0x01;
constexpr std::uint16_t attribute_directory = 0x10;
constexpr std::uint16_t attribute_archive = 0x20;

// What all slots have in common. An entry is a set of them: a primary, and its secondaries.
struct Slot {
    std::uint8_t type;
    std::uint8_t detail; // a primary's count of secondaries, or a secondary's flags
    std::uint16_t checksum;
    std::uint32_t word; // a benign primary's flags, or the up-case table's checksum
    std::array<std::uint8_t, 12> custom;
    Cluster first;
    std::uint64_t size;
};

struct FileSlot {
    std::uint8_t type = type_file;
    std::uint8_t secondaries = 0;
    std::uint16_t checksum = 0;
    std::uint16_t attributes = 0;
    std::uint16_t reserved = 0;
    std::uint32_t created = 0;
    std::uint32_t modified = 0;
    std::uint32_t accessed = 0;
    std::uint8_t created_hundredths = 0;
    std::uint8_t modified_hundredths = 0;
    std::uint8_t created_zone = 0;
    std::uint8_t modified_zone = 0;
    std::uint8_t accessed_zone = 0;
    std::array<std::uint8_t, 7> spare{};
};

struct StreamSlot {
    std::uint8_t type = type_stream;
    std::uint8_t flags = may_allocate;
    std::uint8_t reserved = 0;
    std::uint8_t name_length = 0;
    std::uint16_t name_hash = 0;
    std::uint16_t spare = 0;
    std::uint64_t valid = 0; // the bytes from here to `size` read as zeros, whatever is stored
    std::uint32_t unused = 0;
    Cluster first = Cluster::none;
    std::uint64_t size = 0;
};

// A label's `detail` is its length.
struct TextSlot {
    static constexpr std::uint32_t room = 15;

    std::uint8_t type;
    std::uint8_t detail;
    std::array<char16_t, room> units;
};

// The first two slots of a file's or a directory's set, which hold all but its name.
struct Head {
    FileSlot file;
    StreamSlot stream;

    [[nodiscard]] bool is_directory() const { return (file.attributes & attribute_directory) != 0; }
    // How many slots the set has up to the end of its name. Those behind it are its extras.
    [[nodiscard]] std::uint32_t own_slots() const {
        return 2 + (stream.name_length + TextSlot::room - 1) / TextSlot::room;
    }
};
static_assert(sizeof(Slot) == slot_size && sizeof(TextSlot) == slot_size &&
              sizeof(Head) == std::size_t{2} * slot_size);

constexpr std::uint32_t max_set_slots = 256;

} // namespace exfat
