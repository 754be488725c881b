#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fs {

// Takes one character off the front of `text`, which is not empty. For anything that is not the
// shortest UTF-8 form of a Unicode scalar value, takes one byte and gives nothing.
std::optional<char32_t> take_utf8(std::string_view& text);

void append_utf8(std::string& text, char32_t character);

} // namespace fs
