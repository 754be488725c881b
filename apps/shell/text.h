// Names, sizes and tables, spelled as coreutils spells them in a UTF-8 locale.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shell {

constexpr bool is_control(char byte) {
    return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
}

// As a shell word: 'name'. The second leaves out quotes that a shell would not need.
std::string quoted(std::string_view name);
std::string quoted_if_needed(std::string_view name);

// As prose: ‘name’.
std::string cited(std::string_view name);

std::string pad_left(std::string_view text, std::size_t width, char fill = ' ');
std::string pad_right(std::string_view text, std::size_t width);
std::string in_base(std::uint64_t number, int base);

// "-rw-r--r--"
std::string mode_text(mode_t mode);
std::string time_text(const char* format, std::time_t time);

// "1.5M", rounded up.
std::string short_size(std::uint64_t bytes);

// Digits, then perhaps a unit: K, KiB and so on count in 1024s, KB in 1000s. At most 2^63 - 1.
std::optional<std::int64_t> parse_size(std::string_view text);

using Row = std::vector<std::string>;

// `alignment` has '<' or '>' for each column. A last column that is '<' isn't padded.
std::string table(const std::vector<Row>& rows, std::string_view alignment);

} // namespace shell
