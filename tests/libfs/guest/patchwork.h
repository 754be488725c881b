// The file that patchwork.cc serves.
#pragma once

#include "libfs/common/types.h"

namespace patchwork {

enum class Place : std::uint8_t { first, second, hole, base };

constexpr fs::Offset block = 8192;
constexpr std::size_t blocks = 64;
constexpr fs::Offset file_size = blocks * block;
constexpr fs::Offset shift = 1000;

constexpr Place place_of(std::size_t index) {
    return Place(index % 4);
}

} // namespace patchwork
