// The CRC-32 of Ethernet and zlib, which a GPT uses.
#pragma once

#include <array>

#include "libfs/common/types.h"

namespace partition {

inline std::uint32_t crc32(fs::ConstBytes bytes) {
    static constexpr auto remainders = [] {
        std::array<std::uint32_t, 256> table{};
        for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
            table[byte] = byte;
            for (int bit = 0; bit < 8; ++bit) {
                table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) != 0 ? 0xedb88320 : 0);
            }
        }
        return table;
    }();
    std::uint32_t sum = ~0U;
    for (const std::byte byte : bytes) {
        sum = (sum >> 8) ^ remainders[(sum ^ std::to_integer<std::uint32_t>(byte)) & 0xff];
    }
    return ~sum;
}

} // namespace partition
