// Ranges of a bitmap, a word at a time.
#pragma once

#include <bit>

#include "servers/ext/storage/blocks.h"

namespace ext::bits {

// The first bit from `from` on that has the value, or else `end`.
[[nodiscard]] inline Block find(const Buffer& bitmap, Block from, Block end, bool value) {
    const auto* words = bitmap.as<std::uint64_t>();
    for (; from < end; from = (from | 63) + 1) {
        if (const std::uint64_t word =
                (value ? words[from / 64] : ~words[from / 64]) >> from % 64) {
            return std::min<Block>(from + std::countr_zero(word), end);
        }
    }
    return end;
}

inline void fill(Buffer& bitmap, Block from, Block end, bool value) {
    auto* words = bitmap.as<std::uint64_t>();
    for (; from < end; from = (from | 63) + 1) {
        const std::uint64_t mask = ~0ULL >> (64 - std::min<Block>(64, end - from)) << from % 64;
        words[from / 64] = value ? words[from / 64] | mask : words[from / 64] & ~mask;
    }
}

[[nodiscard]] inline Block count_clear(const Buffer& bitmap, Block end) {
    Block count = 0;
    for (Block at = find(bitmap, 0, end, false); at < end; at = find(bitmap, at, end, false)) {
        const Block first = std::exchange(at, find(bitmap, at, end, true));
        count += at - first;
    }
    return count;
}

} // namespace ext::bits
