// A record, as leaves and the journal hold it: its key, 16 bits of length, and its value.
#pragma once

#include "servers/store/layout/keys.h"
#include "servers/store/layout/packing.h"

namespace store {

constexpr std::size_t most_value_bytes = 2048;

struct Record {
    static constexpr std::size_t head_size = sizeof(Key) + sizeof(std::uint16_t);
    static constexpr std::uint16_t cancelling = UINT16_MAX; // in place of the length

    Key key;
    std::string_view value;
    bool cancels = false; // it only says that older runs' records with this key are gone

    [[nodiscard]] std::size_t size() const { return head_size + value.size(); }

    void pack(char* bytes) const {
        const std::uint16_t length = cancels ? cancelling : value.size();
        std::memcpy(bytes, &key, sizeof key);
        std::memcpy(bytes + sizeof key, &length, sizeof length);
        value.copy(bytes + head_size, value.size());
    }

    // Only the head is read, so the caller can check size() before it looks at the value.
    [[gnu::always_inline]] static Record at(const char* bytes) {
        const auto length = load<std::uint16_t>(bytes + sizeof(Key));
        const bool cancels = length == cancelling;
        return {load<Key>(bytes), {bytes + head_size, cancels ? 0U : length}, cancels};
    }

    [[nodiscard]] static bool starts(std::string_view bytes) {
        return bytes.size() >= head_size &&
               at(&bytes.front()).size() <= std::min(bytes.size(), head_size + most_value_bytes);
    }
};

} // namespace store
