// Bytes that are wiped when they are no longer needed.
#pragma once

#include <cstring>
#include <vector>

#include "libfs/common/types.h"

namespace luks {

inline void wipe(fs::Bytes bytes) {
    if (!bytes.empty()) {
        std::memset(bytes.data(), 0, bytes.size());
        asm volatile("" : : "r"(bytes.data()) : "memory"); // or the stores would count as dead
    }
}

// It never grows, so it leaves no copy behind.
class Secret {
public:
    explicit Secret(std::size_t size) : bytes_(size) {}
    Secret(Secret&&) = default;
    Secret& operator=(Secret&&) = delete;
    ~Secret() { wipe(bytes_); }

    [[nodiscard]] fs::Bytes bytes() { return bytes_; }
    [[nodiscard]] fs::ConstBytes bytes() const { return bytes_; }

    void shorten(std::size_t size) {
        wipe(bytes().subspan(size));
        bytes_.resize(size);
    }

private:
    std::vector<std::byte> bytes_;
};

} // namespace luks
