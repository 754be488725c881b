#include "libfs/common/utf8.h"

#include <array>
#include <bit>

namespace fs {
namespace {

// The first character that takes as many bytes as the index says.
constexpr std::array<char32_t, 5> smallest = {0, 0, 0x80, 0x800, 0x10000};

} // namespace

std::optional<char32_t> take_utf8(std::string_view& text) {
    const std::string_view whole = text;
    const auto lead = static_cast<unsigned char>(whole.front());
    text.remove_prefix(1);
    if (lead < 0x80) {
        return lead;
    }
    const std::size_t length = std::countl_one(lead);
    if (length < 2 || length >= smallest.size() || length > whole.size()) {
        return std::nullopt;
    }
    char32_t character = lead & (0x7fU >> length);
    for (const unsigned char byte : whole.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) {
            return std::nullopt;
        }
        character = character << 6 | (byte & 0x3f);
    }
    const bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[length] || character > 0x10ffff || surrogate) {
        return std::nullopt;
    }
    text = whole.substr(length);
    return character;
}

void append_utf8(std::string& text, char32_t character) {
    if (character < 0x80) {
        text += static_cast<char>(character);
        return;
    }
    unsigned length = smallest.size() - 1;
    while (character < smallest[length]) {
        --length;
    }
    text += static_cast<char>(0xff00U >> length | character >> 6 * (length - 1));
    while (--length > 0) {
        text += static_cast<char>(0x80 | (character >> 6 * (length - 1) & 0x3f));
    }
}

} // namespace fs
