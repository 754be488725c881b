// Text, eight bytes at a time. Every layer scans each path, and a name is too short to repay a call
// of the C library. Nothing here reads outside its text. The first byte is a word's lowest.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace fs {

using TextWord = std::uint64_t;

constexpr TextWord each_byte(unsigned char byte) {
    return TextWord{0x0101010101010101} * byte;
}

// Zero if no byte is. Otherwise its lowest bit lies in the first such byte.
constexpr TextWord zero_bytes(TextWord word) {
    return (word - each_byte(1)) & ~word & each_byte(0x80);
}

template <typename Piece = TextWord>
[[gnu::always_inline]] inline TextWord load_text(const char* from) {
    Piece piece;
    std::memcpy(&piece, from, sizeof piece);
    return piece;
}

// The first eight bytes, with zeros for those that a shorter text lacks.
[[gnu::always_inline]] inline TextWord front_word(const char* text, std::size_t size) {
    if (size >= 8) {
        return load_text(text);
    }
    if (size >= 4) {
        return load_text<std::uint32_t>(text) | load_text<std::uint32_t>(text + size - 4)
                                                    << 8 * (size - 4);
    }
    if (size >= 2) {
        return load_text<std::uint16_t>(text) | load_text<std::uint8_t>(text + size - 1)
                                                    << 8 * (size - 1);
    }
    return size == 0 ? 0 : load_text<std::uint8_t>(text);
}

// Calls `visit(offset, word)` for words that cover `text`, until it returns false. The last one may
// overlap the one before it.
template <typename Visit>
[[gnu::always_inline]] inline bool all_words(std::string_view text, Visit visit) {
    if (text.size() <= 8) {
        return visit(0, front_word(text.data(), text.size()));
    }
    const std::size_t last = text.size() - 8;
    for (std::size_t at = 0; at < last; at += 8) {
        if (!visit(at, load_text(text.data() + at))) {
            return false;
        }
    }
    return visit(last, load_text(text.data() + last));
}

// The offset of the first `byte`, which is not zero; or else the text's size.
[[gnu::always_inline]] inline std::size_t find_byte(std::string_view text, unsigned char byte) {
    std::size_t found = text.size();
    all_words(text, [&](std::size_t at, TextWord word) {
        const TextWord hits = zero_bytes(word ^ each_byte(byte));
        if (hits != 0) {
            found = at + static_cast<unsigned>(std::countr_zero(hits)) / 8;
        }
        return hits == 0;
    });
    return found;
}

[[gnu::always_inline]] inline bool same_bytes(std::string_view one, std::string_view other) {
    return one.size() == other.size() && all_words(one, [&](std::size_t at, TextWord word) {
               return word == front_word(other.data() + at, other.size());
           });
}

[[gnu::always_inline]] inline bool is_ascii(std::string_view text) {
    return all_words(
        text, [](std::size_t /*at*/, TextWord word) { return (word & each_byte(0x80)) == 0; });
}

} // namespace fs
