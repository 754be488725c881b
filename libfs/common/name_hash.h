// The hash of a name, on which formats and their clients agree. With the hashes of a directory's
// names, a client can tell by itself that a name is absent (volume::Format::name_hashes).
#pragma once

#include <array>

#include "libfs/common/letter_case.h"
#include "libfs/common/text_words.h"
#include "libfs/common/utf8.h"

namespace fs {
namespace detail {

// The product's high half is folded in, since tables use the low bits.
[[gnu::always_inline]] inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    const auto product = static_cast<__uint128_t>(hash ^ word) * 0x9e3779b97f4a7c15;
    return static_cast<std::uint64_t>(product ^ product >> 64);
}

// No letter beyond ASCII pairs with one within it, so such names can have a hash of their own.
[[gnu::noinline]] inline std::uint64_t hash_folded(std::string_view name) {
    std::uint64_t hash = 1;
    while (!name.empty()) {
        const auto lead = static_cast<unsigned char>(name.front());
        const std::optional<char32_t> character = take_utf8(name);
        hash = mix(hash, character ? fold_case(*character) : lead);
    }
    return hash;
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
    std::uint64_t hash = name.size();
    all_words(name, [&](std::size_t /*at*/, TextWord word) {
        seen |= word;
        hash = detail::mix(hash, word | each_byte('a' ^ 'A'));
        return true;
    });
    hash = (seen & each_byte(0x80)) == 0 ? hash : detail::hash_folded(name);
    return static_cast<std::uint32_t>(hash ^ hash >> 32);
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
