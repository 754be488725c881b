#include "servers/root/loading/bundle.h"

#include <algorithm>
#include <charconv>
#include <cstddef>

namespace root {
namespace {

constexpr std::size_t block_size = 512;

// The text of a header's field, which has a NUL unless it is full.
std::string_view field(std::string_view header, std::size_t offset, std::size_t size) {
    const std::string_view text = header.substr(offset, size);
    return text.substr(0, text.find('\0'));
}

bool is_named(std::string_view header, std::string_view name) {
    const std::string_view last = field(header, 0, 100);
    const std::string_view prefix = field(header, 345, 155);
    if (prefix.empty()) {
        return name == last;
    }
    return name.size() == prefix.size() + 1 + last.size() && name.starts_with(prefix) &&
           name[prefix.size()] == '/' && name.ends_with(last);
}

} // namespace

std::optional<std::string_view> find_member(std::string_view archive, std::string_view name) {
    while (archive.size() >= block_size) {
        const std::string_view header = archive.substr(0, block_size);
        archive.remove_prefix(block_size);

        const std::string_view digits = field(header, 124, 12);
        std::size_t size = 0;
        const auto parsed = std::from_chars(digits.begin(), digits.end(), size, 8);
        if (field(header, 257, 5) != "ustar" || parsed.ec != std::errc{} || size > archive.size()) {
            break;
        }
        const char type = header[156];
        if ((type == '0' || type == '\0') && is_named(header, name)) {
            return archive.substr(0, size);
        }
        const std::size_t padded = (size + block_size - 1) / block_size * block_size;
        archive.remove_prefix(std::min(padded, archive.size()));
    }
    return std::nullopt;
}

} // namespace root
