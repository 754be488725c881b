#include "servers/fat/layout/code_page.h"

#include <algorithm>

#include "libfs/common/letter_case.h"
#include "libfs/common/utf8.h"

namespace fat {
namespace {

constexpr std::size_t singles = 0x80;
constexpr std::size_t first_trail = 0x40;
constexpr std::size_t row_length = 0x100 - first_trail;
constexpr char16_t first_row = 0xd800;

} // namespace

CodePage::CodePage(std::string_view table) {
    char16_t row = first_row;
    while (!table.empty()) {
        const auto character = static_cast<char16_t>(fs::take_utf8(table).value_or(unknown));
        characters_ += character == 1 && characters_.size() < singles ? row++ : character;
    }
    characters_.resize(singles + (row - first_row) * row_length, unknown);
}

char32_t CodePage::take_high(std::span<const std::uint8_t>& bytes) const {
    const char16_t single = characters_[bytes[0] - first_high];
    bytes = bytes.subspan(1);
    if (single < first_row || single >= first_row + singles) {
        return single;
    }
    if (bytes.empty() || bytes[0] < first_trail) {
        return unknown;
    }
    const std::size_t trail = std::exchange(bytes, bytes.subspan(1))[0];
    return characters_[singles + (single - first_row) * row_length + trail - first_trail];
}

char32_t CodePage::to_lower(char32_t character) const {
    if (character < first_high) {
        return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
    }
    const std::u16string_view high = std::u16string_view(characters_).substr(0, singles);
    const auto* small = std::ranges::find_if(high, [character](char32_t each) {
        return each != character && fs::fold_case(each) == character;
    });
    return small == high.end() ? character : *small;
}

} // namespace fat
