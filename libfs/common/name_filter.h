// A Bloom filter of the names in a directory, aliases included. It has a power of two of words, and
// each name sets three bits in one of them.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "libfs/common/name_hash.h"

namespace fs {
namespace detail {

constexpr std::uint64_t filter_bits(std::uint32_t hash) {
    constexpr std::uint64_t one = 1;
    return one << (hash >> 26) | one << (hash >> 20 & 63) | one << (hash >> 14 & 63);
}

} // namespace detail

inline void add_to_filter(std::span<std::uint64_t> filter, std::uint32_t hash) {
    filter[hash & (filter.size() - 1)] |= detail::filter_bits(hash);
}

// With room for it, each hash gets 16 bits or more, and 1 absent name in 100 goes unproven.
inline std::vector<std::uint64_t> make_name_filter(std::span<const std::uint32_t> hashes,
                                                   std::size_t max_words) {
    std::vector<std::uint64_t> filter(std::min(std::bit_ceil(hashes.size() / 4 + 1), max_words));
    for (const std::uint32_t hash : hashes) {
        add_to_filter(filter, hash);
    }
    return filter;
}

// `hash` is the hash_name of `name`. An empty filter proves nothing.
inline bool proves_absent(std::span<const std::uint64_t> filter, std::string_view name,
                          std::uint32_t hash) {
    return !filter.empty() &&
           (detail::filter_bits(hash) & ~filter[hash & (filter.size() - 1)]) != 0 &&
           is_portable_name(name);
}

} // namespace fs
