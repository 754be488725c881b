// Tells bytes from others that differ by chance (FNV-1a). It is never 0.
#pragma once

#include "libfs/common/types.h"

namespace driver {

[[nodiscard]] inline std::uint64_t digest(fs::ConstBytes bytes,
                                          std::uint64_t before = 0xcbf29ce484222325) {
    for (const std::byte each : bytes) {
        before = (before ^ std::to_integer<std::uint64_t>(each)) * 0x100000001b3;
    }
    return before | 1ULL << 63;
}

} // namespace driver
