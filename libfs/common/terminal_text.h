// UTF-8 as a terminal takes it, a byte at a time, and the widths of characters. The shell and the
// console must agree on both.
#pragma once

#include <cstddef>
#include <string_view>

#include "libfs/common/utf8.h"

namespace utf8 {

constexpr char32_t invalid = 0xfffd;

struct Character {
    char32_t code;
    std::size_t length;
};

constexpr bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

// The length that a character's first byte announces.
constexpr std::size_t length_from(char first) {
    const auto byte = static_cast<unsigned char>(first);
    if (byte < 0xc2 || byte > 0xf4) {
        return 1;
    }
    if (byte < 0xe0) {
        return 2;
    }
    return byte < 0xf0 ? 3 : 4;
}

// The first character of a text that isn't empty. A stray byte is one `invalid` character.
inline Character decode(std::string_view text) {
    std::string_view rest = text;
    const char32_t code = fs::take_utf8(rest).value_or(invalid);
    return {code, text.size() - rest.size()};
}

// Terminal cells: none for the common combining marks, two for East Asian scripts and emoji.
constexpr std::size_t width(char32_t code) {
    const auto within = [code](char32_t low, char32_t high) { return low <= code && code <= high; };
    if (within(0x300, 0x36f) || within(0x200b, 0x200f) || within(0x20d0, 0x20ff) ||
        within(0x3099, 0x309a) || within(0xfe00, 0xfe0f)) {
        return 0;
    }
    const bool wide = within(0x1100, 0x115f) || within(0x2e80, 0xa4cf) || within(0xac00, 0xd7a3) ||
                      within(0xf900, 0xfaff) || within(0xfe30, 0xfe6f) || within(0xff00, 0xff60) ||
                      within(0x1f300, 0x1faff) || within(0x20000, 0x3fffd);
    return wide ? 2 : 1;
}

inline std::size_t width(std::string_view text) {
    std::size_t cells = 0;
    while (!text.empty()) {
        const Character character = decode(text);
        cells += width(character.code);
        text.remove_prefix(character.length);
    }
    return cells;
}

} // namespace utf8
