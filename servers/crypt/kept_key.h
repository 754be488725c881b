// The volume key, in memory that outlives the server, so that a restart asks for no passphrase.
#pragma once

#include <algorithm>
#include <array>

#include "servers/crypt/unlock.h"

namespace luks {

// All zeros until store().
class KeptKey {
public:
    [[nodiscard]] bool has_key() const { return size_ != 0; }

    void store(const Unlocked& unlocked) {
        segment_ = unlocked.segment;
        std::ranges::copy(unlocked.key.bytes(), key_.begin());
        asm volatile("" ::: "memory"); // the server may die before it is all there
        size_ = unlocked.key.bytes().size();
    }

    [[nodiscard]] Unlocked load() const {
        Secret key(size_);
        std::copy_n(key_.begin(), size_, key.bytes().begin());
        return {std::move(key), segment_};
    }

private:
    Segment segment_;
    std::array<std::byte, 64> key_; // XTS with AES-256; read_header() refuses any longer one
    std::size_t size_;
};

} // namespace luks
