// A file's attributes, and a directory's entries.
//
// An entry holds the inode of what it names, so a lookup takes one record and a listing one range.
// A file that gets a second name moves its inode to a record of its own, where it then stays.
//
// Entries are most of the index, so they leave out each field that has its usual value.
#pragma once

#include <optional>

#include "servers/store/layout/blocks.h"
#include "servers/store/layout/keys.h"
#include "servers/store/layout/name_hash.h"

namespace store {

constexpr std::size_t most_name_bytes = 255;

struct Inode {
    enum Flag : std::uint8_t {
        stands_alone = 1, // it has a record of its own, which entries only name
        has_extended = 2, // there may be extended attributes
        is_being_cut = 4, // there may be old bytes behind the end
    };

    Object object = 0;
    std::uint8_t kind = 0;
    std::uint8_t flags = 0;
    std::uint16_t mode = 0;
    std::uint32_t device = 0;
    std::uint64_t size = 0;
    std::uint64_t blocks = 0;
    std::uint64_t reach = 0; // no chunk has this number or a higher one
    std::int64_t modified = 0;
    std::int64_t accessed = 0;
    std::int64_t created = 0;
    std::int64_t changed = 0;
    std::uint32_t owner = 0;
    std::uint32_t group = 0;
    std::uint32_t links = 0;
    std::uint32_t renewals = 0; // each makes it another file for those who have cached it

    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
};

struct Entry {
    static constexpr std::size_t most_bytes = sizeof(Inode) + most_name_bytes;

    Inode inode; // only its object, kind and flags, if it stands alone
    std::string_view name;

    [[nodiscard]] std::string_view pack(std::span<char, most_bytes> buffer) const;
};

// It checks nothing, and is empty if the value is too short.
[[nodiscard]] std::string_view name_in_entry(std::string_view value);
// Nothing if the value is impossible.
[[nodiscard]] std::optional<Entry> unpack_entry(std::string_view value);
[[nodiscard]] std::optional<Inode> unpack_inode(std::string_view value);

inline Slot entry_slot(const Seed& seed, Object directory, std::string_view name) {
    return {directory, field::entries_base | hash_name(seed, name) >> 2};
}

// For a file that has to give way to another of its name.
inline std::string clash_name(std::string_view wanted, Object number) {
    const std::string ending = ".clash-" + std::to_string(number);
    return std::string(wanted.substr(0, most_name_bytes - ending.size())) + ending;
}

// Where a directory, or a file that stands alone, records that `entry` names it.
inline Slot place_slot(const Inode& inode, Slot entry) {
    return {inode.object, inode.kind == protocol::kind_directory
                              ? field::place
                              : field::places_base | checksum(bytes_of(entry)) >> 4};
}

} // namespace store
