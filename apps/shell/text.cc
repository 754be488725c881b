#include "apps/shell/text.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

constexpr std::string_view units = "KMGTPE";

std::string escaped(char control) {
    if (control >= '\a' && control <= '\r') {
        return {'\\', "abtnvfr"[control - '\a']};
    }
    return "\\" + pad_left(in_base(static_cast<std::uint64_t>(control), 8), 3, '0');
}

bool has_control(std::string_view name) {
    return std::any_of(name.begin(), name.end(), is_control);
}

bool has_any(std::string_view name, std::string_view bytes) {
    return name.find_first_of(bytes) != std::string_view::npos;
}

} // namespace

std::string quoted(std::string_view name) {
    if (name.contains('\'') && !has_any(name, "!\"$&()*;<=>?[\\^`|") && !has_control(name) &&
        !has_any(name.substr(1), "#~{}")) {
        return std::string("\"").append(name).append("\"");
    }
    std::string text = "'";
    bool escaping = false;
    for (const char byte : name) {
        if (is_control(byte)) {
            text += (escaping ? "" : "'$'") + escaped(byte);
        } else if (byte == '\'') {
            text += "'\\''";
        } else {
            text.append(escaping ? "''" : "").push_back(byte);
        }
        escaping = is_control(byte);
    }
    return text + "'";
}

std::string quoted_if_needed(std::string_view name) {
    const bool plain = !name.empty() && !has_any(name, " !\"$&'()*:;<=>?[\\^`|") &&
                       !has_any(name.substr(0, 1), "#~") && !has_control(name);
    return plain ? std::string(name) : quoted(name);
}

std::string cited(std::string_view name) {
    std::string text = "‘";
    for (const char byte : name) {
        text += is_control(byte) ? escaped(byte) : std::string(byte == '\\' ? 2 : 1, byte);
    }
    return text + "’";
}

std::string pad_left(std::string_view text, std::size_t width, char fill) {
    return std::string(width - std::min(width, utf8::width(text)), fill).append(text);
}

std::string pad_right(std::string_view text, std::size_t width) {
    return std::string(text).append(width - std::min(width, utf8::width(text)), ' ');
}

std::string in_base(std::uint64_t number, int base) {
    std::array<char, 64> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr};
}

std::string mode_text(mode_t mode) {
    std::string text = "-rwxrwxrwx";
    text[0] = "?pc?d?b?-?l?s???"[(mode & S_IFMT) >> 12];
    for (std::size_t bit = 0; bit < 9; ++bit) {
        if ((mode >> bit & 1) == 0) {
            text[9 - bit] = '-';
        }
    }
    for (std::size_t bit = 0; bit < 3; ++bit) { // sticky, set-group-ID, set-user-ID
        if (char& letter = text[9 - 3 * bit]; (mode >> (9 + bit) & 1) != 0) {
            letter = (letter == 'x' ? "tss" : "TSS")[bit];
        }
    }
    return text;
}

std::string time_text(const char* format, std::time_t time) {
    std::tm fields{};
    std::array<char, 64> text{};
    gmtime_r(&time, &fields);
    return {text.data(), std::strftime(text.data(), text.size(), format, &fields)};
}

std::string short_size(std::uint64_t bytes) {
    if (bytes < 1024) {
        return std::to_string(bytes);
    }
    std::size_t unit = 0;
    std::uint64_t scale = 1024;
    for (; (bytes - 1) / scale + 1 >= 1024; scale *= 1024) {
        ++unit;
    }
    const std::uint64_t tenths = bytes / scale * 10 + (bytes % scale * 10 + scale - 1) / scale;
    if (tenths >= 100) {
        return std::to_string((bytes - 1) / scale + 1) + units[unit];
    }
    return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + units[unit];
}

std::optional<std::int64_t> parse_size(std::string_view text) {
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc{} || text.starts_with('-')) {
        return std::nullopt;
    }
    const std::string_view unit(end, text.end());
    if (unit.empty()) {
        return size;
    }
    const std::size_t power = units.find(static_cast<char>(unit[0] & ~0x20));
    const std::string_view tail = unit.substr(1);
    if (power == std::string_view::npos || !(tail.empty() || tail == "iB" || tail == "B")) {
        return std::nullopt;
    }
    for (std::size_t step = 0; step <= power; ++step) {
        if (__builtin_mul_overflow(size, tail == "B" ? 1000 : 1024, &size)) {
            return std::nullopt;
        }
    }
    return size;
}

std::string table(const std::vector<Row>& rows, std::string_view alignment) {
    std::vector<std::size_t> widths(alignment.size());
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], utf8::width(row[column]));
        }
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            const bool last = column + 1 == row.size();
            text += alignment[column] == '>' ? pad_left(row[column], widths[column])
                                             : pad_right(row[column], last ? 0 : widths[column]);
            text += last ? '\n' : ' ';
        }
    }
    return text;
}

} // namespace shell
