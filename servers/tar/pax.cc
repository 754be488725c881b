#include "pax.h"

#include <charconv>

#include "libfs/common/result.h"

namespace tar {
namespace {

// GNU tar and bsdtar write "=" in a key as "%3D", and "%" as "%25". bsdtar escapes more.
std::string unescape(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        unsigned char byte = 0;
        const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                               std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr > &text[2];
        plain += is_escape ? static_cast<char>(byte) : text[0];
        text.remove_prefix(is_escape ? 3 : 1);
    }
    return plain;
}

} // namespace

std::size_t weight_of(const Records& records) {
    std::size_t bytes = 0;
    for (const auto& [key, value] : records) {
        bytes += entry_weight + key.size() + value.size();
    }
    return bytes;
}

Parsed<void> parse_records(std::string_view text, Records& records) {
    while (!text.empty()) {
        const std::size_t space = text.find(' ');
        const std::size_t length = TRY(parse_decimal(text.substr(0, space)));
        const std::size_t equals = text.find('=');
        if (length > text.size() || equals >= length || text[length - 1] != '\n') {
            return std::unexpected("a pax record is malformed");
        }
        const std::string key(text.substr(space + 1, equals - space - 1));
        const std::string_view value = text.substr(equals + 1, length - equals - 2);
        text.remove_prefix(length);

        // GNU's sparse format 0.0 repeats these two keys, where 0.1 has one list.
        if (key == "GNU.sparse.offset" || key == "GNU.sparse.numbytes") {
            std::string& list = records["GNU.sparse.map"];
            (list += list.empty() ? "" : ",") += value;
        } else {
            records[key] = value;
        }
    }
    return {};
}

Parsed<std::int64_t> parse_decimal(std::string_view text) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || text.starts_with('-')) {
        return std::unexpected("a number is not decimal, or is too large");
    }
    return value;
}

std::int64_t nanoseconds(std::int64_t seconds) {
    constexpr std::int64_t second = 1'000'000'000;
    constexpr std::int64_t most = INT64_MAX / second - 1; // leaves room for a fraction
    return std::clamp(seconds, -most, most) * second;
}

Parsed<std::int64_t> parse_time(std::string_view text) {
    const bool is_negative = text.starts_with('-');
    text.remove_prefix(is_negative ? 1 : 0);
    const std::size_t point = text.find('.');
    std::string fraction(point == std::string_view::npos ? "" : text.substr(point + 1));
    fraction.resize(9, '0');
    const std::int64_t time =
        nanoseconds(TRY(parse_decimal(text.substr(0, point)))) + TRY(parse_decimal(fraction));
    return is_negative ? -time : time;
}

Records extended_attributes(const Records& records) {
    constexpr std::string_view prefix = "SCHILY.xattr.";
    Records attributes;
    for (const auto& [key, value] : records) {
        const std::string name = key.starts_with(prefix) ? unescape(key.substr(prefix.size())) : "";
        if (name.starts_with("user.") || name.starts_with("trusted.") ||
            name.starts_with("security.")) {
            attributes[name] = value;
        }
    }
    return attributes;
}

} // namespace tar
