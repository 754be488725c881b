// Reads a task's memory or its program's file, in which nothing is trusted.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <string_view>

namespace root {

// Gives the bytes that lie together from a place on, or none if there are none.
using Source = std::function<std::string_view(std::uint64_t)>;

// Once it has met a place with no bytes, it has failed for good and gives zeros.
class Cursor {
public:
    Cursor(const Source& source, std::uint64_t place) : source_(source), place_(place) {}

    [[nodiscard]] std::uint64_t place() const { return place_; }
    [[nodiscard]] bool failed() const { return failed_; }

    void skip(std::uint64_t count) {
        place_ += count;
        near_.remove_prefix(std::min<std::uint64_t>(count, near_.size()));
    }

    template <typename T>
    T take() {
        std::array<char, sizeof(T)> bytes{};
        for (std::size_t done = 0; done < sizeof(T) && !failed_;) {
            near_ = near_.empty() ? source_(place_) : near_;
            failed_ = near_.empty();
            const std::size_t count = near_.copy(&bytes[done], sizeof(T) - done);
            skip(count);
            done += count;
        }
        return std::bit_cast<T>(failed_ ? decltype(bytes){} : bytes);
    }

private:
    const Source& source_;
    std::uint64_t place_;
    std::string_view near_;
    bool failed_ = false;
};

} // namespace root
