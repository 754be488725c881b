// How the two entries of a half-done rename are told apart from each other, and from damage.
//
// While both are on the device, each has a mark in place of its date of access: one of four days
// at the end of 2107. These are valid dates, so other systems see nothing but an odd one.
// Successive renames take turns with two pairs of marks, since the last mark of one rename and the
// first of the next reach the device in the same step.
#pragma once

#include "servers/fat/layout/on_disk.h"

namespace fat {

constexpr std::uint16_t first_rename_mark = (2107 - 1980) << 9 | 12 << 5 | 24;
static_assert(first_rename_mark % 4 == 0);

constexpr std::uint16_t leaving_mark(std::uint32_t turn) {
    return first_rename_mark + turn % 2 * 2;
}

constexpr std::uint16_t arriving_mark(std::uint32_t turn) {
    return leaving_mark(turn) + 1;
}

constexpr bool has_rename_mark(const ShortSlot& entry) {
    return entry.accessed_date / 4 == first_rename_mark / 4;
}

// Both of these are for entries that have a mark.
constexpr bool is_leaving(const ShortSlot& entry) {
    return entry.accessed_date % 2 == 0;
}

// What the two entries of one rename have in common.
using Likeness = std::array<std::byte, slot_size>;

constexpr Likeness likeness_of(ShortSlot entry) {
    entry.name = {};
    entry.case_flags = 0;
    entry.accessed_date &= ~1U;
    return std::bit_cast<Likeness>(entry);
}

} // namespace fat
