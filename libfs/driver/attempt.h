// What a driver's steps give back, and the times that they may take.
#pragma once

#include <cstdint>
#include <expected>
#include <string>

namespace driver {

// The error is for the user to read.
template <typename T = void>
using Attempt = std::expected<T, std::string>;

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

inline std::unexpected<std::string> problem(std::string text) {
    return std::unexpected(std::move(text));
}

using Microseconds = std::uint64_t;
inline constexpr Microseconds millisecond = 1000;
inline constexpr Microseconds second = 1000 * millisecond;

} // namespace driver
