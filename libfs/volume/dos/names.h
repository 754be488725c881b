// Long names: up to 255 units of UTF-16, without a few characters.
#pragma once

#include <string_view>

#include "libfs/volume/dos/heap.h"

namespace dos {

constexpr std::size_t max_name_units = 255;

// Whether no new name may have the character.
constexpr bool is_refused(char32_t character) {
    return character < ' ' || std::u32string_view(U"\"*/:<>?\\|").contains(character);
}

// Without the trailing dots and spaces, which are ignored.
constexpr std::string_view trim_name(std::string_view name) {
    while (!name.empty() && (name.back() == '.' || name.back() == ' ')) {
        name.remove_suffix(1);
    }
    return name;
}

// The length in UTF-16 of a name that may be stored, or else invalid_argument or name_too_long.
[[nodiscard]] Result<std::uint32_t> count_units(std::string_view name);

// As volume::Format::check_name.
[[nodiscard]] inline Result<void> check_name(std::string_view name) {
    name = trim_name(name);
    if (name.size() > max_name_units && count_units(name) == fail(Error::name_too_long)) {
        return fail(Error::name_too_long);
    }
    return name.empty() ? fail(Error::invalid_argument) : Result<void>();
}

// For a name that count_units accepts. Gives the end of what it wrote.
char16_t* to_utf16(std::string_view name, char16_t* units);

// The name that `units` spell up to their first zero, in `text`, which has three bytes for each.
// It is empty if no path can hold it: it has a control character, a slash or half a surrogate
// pair, is too long, or is all dots and spaces.
[[nodiscard]] std::string_view from_utf16(const char16_t* units, char* text);

} // namespace dos
