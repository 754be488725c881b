// The character set of short names. Its lower half is ASCII.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace fat {

class CodePage {
public:
    static constexpr char16_t unknown = u'\ufffd';

    // `table` is UTF-8, and has a character for each byte from 0x80 on. U+0001 marks a byte that
    // starts a pair. For each of those in turn, a row follows, for the second bytes from 0x40 on.
    explicit CodePage(std::string_view table = {});

    // Removes the first character's bytes.
    [[nodiscard]] char32_t take(std::span<const std::uint8_t>& bytes) const {
        if (bytes[0] >= first_high) [[unlikely]] {
            return take_high(bytes);
        }
        return std::exchange(bytes, bytes.subspan(1))[0];
    }

    // The small letter, if this code page has it as a single byte.
    [[nodiscard]] char32_t to_lower(char32_t character) const;

private:
    static constexpr std::size_t first_high = 0x80;

    [[nodiscard]] char32_t take_high(std::span<const std::uint8_t>& bytes) const;

    std::u16string characters_; // a byte that starts a pair has its row's number, as a surrogate
};

} // namespace fat
