// What all of the proxy shares: results, descriptors and the clock.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <expected>
#include <string>
#include <system_error>
#include <utility>

#include "libfs/common/types.h"

namespace proxy {

using Clock = std::chrono::steady_clock;

// How long names and attributes are believed without the guest. All changes pass through the proxy,
// so this only bounds how long a failed machine, or a change that a restart has undone, is hidden.
inline constexpr std::chrono::seconds longest_kept{1};

// The error is an errno value.
template <typename T = void>
using Result = std::expected<T, int>;

constexpr std::unexpected<int> fail(int number) {
    return std::unexpected(number);
}

inline std::string describe(int number) {
    return std::generic_category().message(number);
}

// For system calls that set the proxy up, and without which it can't go on.
template <typename T>
T must(T result, const char* what) {
    if (result == T(-1)) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return result;
}

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() { close(); }

    // -1 if it is closed, which poll() passes over.
    [[nodiscard]] int get() const { return number_; }
    [[nodiscard]] bool is_open() const { return number_ >= 0; }

    // Leads to the same file, wherever that has moved.
    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }

    // For a caller that closes it, and wants to know how that went.
    [[nodiscard]] int release() { return std::exchange(number_, -1); }

    void close() {
        if (is_open()) {
            ::close(std::exchange(number_, -1));
        }
    }

private:
    int number_ = -1;
};

} // namespace proxy
