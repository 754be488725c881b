#include "libfs/volume/dos/names.h"

#include <algorithm>

#include "libfs/common/utf8.h"

namespace dos {
namespace {

constexpr char32_t high_surrogates = 0xd800;
constexpr char32_t low_surrogates = 0xdc00;
constexpr char32_t surrogate_mask = 0x3ff;
constexpr char32_t first_supplementary = 0x10000;

constexpr bool is_among(char32_t unit, char32_t surrogates) {
    return (unit & ~surrogate_mask) == surrogates;
}

} // namespace

Result<std::uint32_t> count_units(std::string_view name) {
    std::uint32_t length = 0;
    while (!name.empty()) {
        const std::optional<char32_t> character = fs::take_utf8(name);
        if (!character || is_refused(*character)) {
            return fail(Error::invalid_argument);
        }
        length += *character < first_supplementary ? 1 : 2;
        if (length > max_name_units) {
            return fail(Error::name_too_long);
        }
    }
    return length;
}

char16_t* to_utf16(std::string_view name, char16_t* units) {
    while (!name.empty()) {
        const char32_t character = fs::take_utf8(name).value_or(0);
        if (character < first_supplementary) {
            *units++ = static_cast<char16_t>(character);
        } else {
            const char32_t bits = character - first_supplementary;
            *units++ = static_cast<char16_t>(high_surrogates | bits >> 10);
            *units++ = static_cast<char16_t>(low_surrogates | (bits & surrogate_mask));
        }
    }
    return units;
}

std::string_view from_utf16(const char16_t* units, char* text) {
    const char16_t* unit = units;
    char* end = text;
    for (;; ++unit) {
        char32_t character = *unit;
        if (character >= ' ' && character < 0x80 && character != '/') [[likely]] {
            *end++ = static_cast<char>(character);
            continue;
        }
        if (character == 0) {
            break;
        }
        if (is_among(character, high_surrogates) && is_among(unit[1], low_surrogates)) {
            character = first_supplementary +
                        ((character & surrogate_mask) << 10 | (*++unit & surrogate_mask));
        } else if (is_among(character, high_surrogates) || is_among(character, low_surrogates) ||
                   character < 0x80) {
            return {};
        }
        std::string bytes;
        fs::append_utf8(bytes, character);
        end = std::ranges::copy(bytes, end).out;
    }
    const std::string_view name(text, end);
    const bool fits = static_cast<std::size_t>(unit - units) <= max_name_units;
    return fits && !trim_name(name).empty() ? name : std::string_view();
}

} // namespace dos
