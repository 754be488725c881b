// What the index's keys mean. docs/internals/store-format.md has them in one table.
#pragma once

#include <compare>
#include <cstdint>

namespace store {

// When and where a record was written: a line of descent in the high half, and the epoch of that
// line in the low half. A line is numbered after its parent, so of the stamps that a version sees,
// the highest is the newest.
using Stamp = std::uint64_t;
using LineNumber = std::uint32_t;

constexpr Stamp first_stamp = 0;
constexpr Stamp no_stamp = UINT64_MAX;

constexpr LineNumber line_of(Stamp stamp) {
    return stamp >> 32;
}
constexpr Stamp start_of(LineNumber line) {
    return Stamp{line} << 32;
}

using Object = std::uint64_t;
using Field = std::uint64_t;

// One fact about one object, which each version may have its own record of.
struct Slot {
    Object object = 0;
    Field field = 0;

    auto operator<=>(const Slot&) const = default;
};

struct Key {
    Slot slot;
    Stamp stamp = no_stamp;

    bool operator==(const Key&) const = default;
    // The newest record of a slot comes first.
    [[gnu::always_inline]] bool operator<(const Key& other) const {
        if (slot.object != other.slot.object) {
            return slot.object < other.slot.object;
        }
        return slot.field != other.slot.field ? slot.field < other.slot.field : stamp > other.stamp;
    }
};

constexpr Key first_key_of(Slot slot) {
    return {slot, no_stamp};
}
constexpr Key last_key_of(Slot slot) {
    return {slot, first_stamp};
}
constexpr Key last_key = last_key_of({UINT64_MAX, UINT64_MAX});

// ---- Objects that belong to versions

constexpr Object orphans = 0; // its fields are objects that have no name, and are yet to be freed
constexpr Object root_directory = 1;
constexpr unsigned object_bits = 40;
constexpr Object objects_end = Object{1} << object_bits;
constexpr Object lobby_object = objects_end - 1; // is never stored

constexpr bool is_versioned(Slot slot) {
    return slot.object < objects_end;
}

// The fields of a file or directory. Those with a `_base` are ranges, each up to the next.
namespace field {
constexpr Field inode = 0; // if it is not in its entry
constexpr Field place = 1; // of a directory: the slot of its entry
constexpr Field target_base = Field{1} << 60;
constexpr Field extended_base = Field{2} << 60;
constexpr Field places_base = Field{3} << 60; // of a file with its own inode: its entries' slots
constexpr Field chunks_base = Field{4} << 60;
constexpr Field entries_base = Field{8} << 60;
constexpr Field last = UINT64_MAX;
} // namespace field

constexpr bool is_chunk(Slot slot) {
    return slot.object != orphans && slot.field >= field::chunks_base &&
           slot.field < field::entries_base;
}
constexpr bool is_entry(Slot slot) {
    return slot.object != orphans && slot.field >= field::entries_base;
}

// ---- The store's own records

constexpr Object free_map = Object{1} << 62; // its fields are groups of blocks

// Every versioned record but those of the first stamp has a *change*: an empty record whose key has
// the same three words, with the stamp first. So what a stamp has written is one range.
constexpr Object changes_base = Object{1} << 63;

constexpr Key change_for(const Key& key) {
    return {{changes_base | key.stamp, key.slot.object}, ~key.slot.field};
}
constexpr Slot changed_by(const Key& change) {
    return {change.slot.field, ~change.stamp};
}

} // namespace store
