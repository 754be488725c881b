#pragma once

#include <expected>
#include <utility>

namespace fs::detail {

template <typename T, typename E>
T unwrap(std::expected<T, E>&& result) {
    return *std::move(result);
}

template <typename E>
void unwrap(std::expected<void, E>&& /*result*/) {}

} // namespace fs::detail

// The value of a std::expected, or a return from the calling function with its error. Within an
// aggregate's braces, GCC then fails to destroy the members before it.
#define TRY(...)                                                                                   \
    ({                                                                                             \
        auto tried_ = (__VA_ARGS__);                                                               \
        if (!tried_) [[unlikely]] {                                                                \
            return std::unexpected(tried_.error());                                                \
        }                                                                                          \
        ::fs::detail::unwrap(std::move(tried_));                                                   \
    })
