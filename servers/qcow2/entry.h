// The entries of L1 and L2 tables, and of refcount blocks.
#pragma once

#include <optional>

#include "servers/qcow2/header.h"

namespace qcow2 {

constexpr std::uint64_t offset_mask = 0x00ff'ffff'ffff'fe00;
// The specification's "copied" flag: the cluster's refcount is 1, so it may be changed in place.
constexpr std::uint64_t sole_flag = std::uint64_t{1} << 63;

// What an L2 table says of one cluster of the disk. Without extended entries, its 32 subclusters
// are all alike.
struct Entry {
    static constexpr unsigned subcluster_shift = 5;
    static constexpr std::uint32_t all = 0xffff'ffff;

    Extent storage{}; // its cluster, or its compressed bytes; or none
    bool is_compressed = false;
    bool is_sole = false;
    std::uint32_t present = 0; // the subclusters that are in `storage`
    std::uint32_t zeros = 0;   // those that read as zeros. The others are the backing image's
};

// None if the entry is impossible.
[[nodiscard]] inline std::optional<Entry> decode(const Header& header, ConstBytes bytes) {
    constexpr std::uint64_t compressed_flag = std::uint64_t{1} << 62;
    const auto word = load<std::uint64_t>(bytes, 0);
    if ((word & compressed_flag) != 0) {
        const unsigned offset_bits = 70 - header.cluster_bits;
        const Offset offset = word & ((Offset{1} << offset_bits) - 1);
        const Offset sectors = (word << 2 >> 2 >> offset_bits) + 1;
        return Entry{{offset, sectors * 512 - offset % 512}, true, false, Entry::all};
    }
    const bool is_extended = header.has(Header::extended_l2);
    const std::uint64_t zero_flag = header.version == 3 && !is_extended ? 1 : 0;
    const Offset offset = word & offset_mask & -header.cluster_size();
    Entry entry;
    if (offset != 0) {
        entry = {{offset, header.cluster_size()}, false, (word & sole_flag) != 0};
    }
    if (is_extended) {
        entry.zeros = load<std::uint32_t>(bytes, 8);
        entry.present = load<std::uint32_t>(bytes, 12);
    } else if ((word & zero_flag) != 0) {
        entry.zeros = Entry::all;
    } else if (offset != 0) {
        entry.present = Entry::all;
    }
    const bool is_possible = (word & ~(offset | sole_flag | zero_flag)) == 0 &&
                             (entry.present & (offset != 0 ? entry.zeros : Entry::all)) == 0;
    return is_possible ? std::optional(entry) : std::nullopt;
}

// Refcounts have 2^order bits. Those that share a byte fill it from its lowest bit.
[[nodiscard]] inline std::uint64_t load_count(ConstBytes counts, Offset index, unsigned order) {
    const Offset bit = index << order;
    if (order < 3) {
        return std::to_integer<unsigned>(counts[bit / 8]) >> bit % 8 & ((1U << (1U << order)) - 1);
    }
    std::uint64_t count = 0;
    for (const std::byte each : counts.subspan(bit / 8, 1U << (order - 3))) {
        count = count << 8 | std::to_integer<unsigned>(each);
    }
    return count;
}

inline void store_count(Bytes counts, Offset index, unsigned order, std::uint64_t count) {
    const Offset bit = index << order;
    if (order < 3) {
        counts[bit / 8] ^= std::byte((load_count(counts, index, order) ^ count) << bit % 8);
        return;
    }
    for (std::size_t left = 1U << (order - 3); left-- != 0; count >>= 8) {
        counts[bit / 8 + left] = std::byte(count);
    }
}

} // namespace qcow2
