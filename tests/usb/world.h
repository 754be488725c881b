// A clock that only pauses move, and what was reported.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "libfs/common/types.h"
#include "libfs/driver/world.h"

namespace test {

using Bytes = std::vector<std::uint8_t>;

inline driver::Microseconds clock = 0;
inline std::string reports;

inline fs::ConstBytes view(const Bytes& bytes) {
    return std::as_bytes(std::span(bytes));
}

inline Bytes operator+(Bytes first, const Bytes& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

} // namespace test
