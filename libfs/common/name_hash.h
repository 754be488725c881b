// The hash of a name, on which formats and their clients agree. With the hashes of a directory's
// names, a client can tell by itself that a name is absent (volume::Format::name_hashes).
#pragma once

#include <array>

#include "libfs/common/letter_case.h"
#include "libfs/common/text_words.h"

namespace fs {
namespace detail {

// Leaves the bits `ignored` out, and adds all bits to `seen`. The products' high halves are folded
// in, since tables use the low bits.
[[gnu::always_inline]] inline std::uint32_t hash_words(std::string_view text, TextWord ignored,
                                                       TextWord& seen) {
    std::uint64_t hash = text.size();
    all_words(text, [&](std::size_t /*at*/, TextWord word) {
        seen |= word;
        const auto product = static_cast<__uint128_t>(hash ^ (word | ignored)) * 0x9e3779b97f4a7c15;
        hash = static_cast<std::uint64_t>(product ^ product >> 64);
        return true;
    });
    return static_cast<std::uint32_t>(hash ^ hash >> 32);
}

[[gnu::noinline]] inline std::uint32_t hash_folded(std::string_view name) {
    TextWord seen = 0;
    return hash_words(fold_case(name), 0, seen);
}

inline constexpr auto portable_bytes = [] {
    std::array<std::uint8_t, 256> allowed{};
    for (const unsigned char each : std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                                     "abcdefghijklmnopqrstuvwxyz._-+,=@ ~")) {
        allowed[each] = 1;
    }
    return allowed;
}();

} // namespace detail

// Equal for names that fold_case makes equal.
[[nodiscard, gnu::always_inline]] inline std::uint32_t hash_name(std::string_view name) {
    TextWord seen = 0;
    const std::uint32_t hash = detail::hash_words(name, each_byte('a' ^ 'A'), seen);
    return (seen & each_byte(0x80)) == 0 ? hash : detail::hash_folded(name);
}

constexpr std::size_t max_portable_name = 128;

// Whether any volume could have the name, and would ignore nothing of it but perhaps its case.
[[nodiscard]] inline bool is_portable_name(std::string_view name) {
    if (name.empty() || name.size() > max_portable_name || name.front() == ' ' ||
        name.back() == ' ' || name.back() == '.') {
        return false;
    }
    std::uint8_t allowed = 1;
#pragma GCC unroll 8
    for (const unsigned char each : name) {
        allowed &= detail::portable_bytes[each];
    }
    return allowed != 0;
}

} // namespace fs
