// SipHash-1-3, which places names in the index. Two names with one hash can't share a directory, so
// the hash has a key: nobody who lacks it can make up a name that blocks another.
#pragma once

#include <array>
#include <bit>

#include "libfs/common/text_words.h"
#include "servers/store/layout/packing.h"

namespace store {

using Seed = std::array<std::uint64_t, 2>;

[[nodiscard]] inline std::uint64_t hash_name(const Seed& seed, std::string_view name) {
    std::uint64_t a = seed[0] ^ 0x736f6d6570736575;
    std::uint64_t b = seed[1] ^ 0x646f72616e646f6d;
    std::uint64_t c = seed[0] ^ 0x6c7967656e657261;
    std::uint64_t d = seed[1] ^ 0x7465646279746573;
    const auto absorb = [&] [[gnu::always_inline]] (std::uint64_t word) {
        d ^= word;
        a += b;
        c += d;
        b = std::rotl(b, 13) ^ a;
        d = std::rotl(d, 16) ^ c;
        a = std::rotl(a, 32) + d;
        c += b;
        b = std::rotl(b, 17) ^ c;
        d = std::rotl(d, 21) ^ a;
        c = std::rotl(c, 32);
        a ^= word;
    };
    const std::size_t rest = name.size() % 8;
    for (std::size_t at = 0; at + 8 <= name.size(); at += 8) {
        absorb(load<std::uint64_t>(&name[at]));
    }
    absorb(fs::front_word(name.data() + name.size() - rest, rest) | std::uint64_t{name.size()}
                                                                        << 56);
    c ^= 0xff;
    absorb(0);
    absorb(0);
    absorb(0);
    return a ^ b ^ c ^ d;
}

} // namespace store
