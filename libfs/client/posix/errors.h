// Inside this library a failure is an errno value in a std::expected. Only the C functions, through
// to_c, set errno.
#pragma once

#include <cerrno>
#include <expected>
#include <type_traits>

#include "libfs/common/types.h"

namespace posix {

int errno_of(fs::Error error);

// Converts from either kind of error, so that TRY passes a server's refusal on.
struct Errno {
    constexpr Errno(int number) : value(number) {}     // NOLINT(google-explicit-constructor)
    Errno(fs::Error error) : value(errno_of(error)) {} // NOLINT(google-explicit-constructor)

    long value; // a whole word, so that a result travels in two registers and needs no packing
};

template <typename T>
using Result = std::expected<T, Errno>;

constexpr std::unexpected<Errno> fail(long number) {
    return std::unexpected<Errno>(static_cast<int>(number));
}

[[gnu::cold]] int set_errno(Errno error);

// The value, or 0 if there is none; or -1 with errno set.
template <typename T, typename E>
auto to_c(const std::expected<T, E>& result) {
    if constexpr (std::is_void_v<T>) {
        return result ? 0 : set_errno(result.error());
    } else if constexpr (std::is_pointer_v<T>) {
        return result ? *result : (set_errno(result.error()), nullptr);
    } else {
        using Signed = std::make_signed_t<T>;
        return result ? static_cast<Signed>(*result) : Signed{set_errno(result.error())};
    }
}

} // namespace posix
