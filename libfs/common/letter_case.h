// What it means for a volume to ignore case. A file system and a layer that judges its names must
// agree on this exactly, or a spelling gets round the layer.
#pragma once

#include <string>
#include <string_view>

namespace fs {

// The capital of a letter of the Basic Multilingual Plane that pairs one to one with it. Any other
// character is its own, so "ß" and "ı" match only themselves, as on Windows.
char32_t fold_case(char32_t character);

// Bytes that are not UTF-8 stay as they are.
std::string fold_case(std::string_view text);

} // namespace fs
