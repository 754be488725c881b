// The records of a pax extended header, such as "30 mtime=1700000000.123456789\n".
#pragma once

#include <map>
#include <string>

#include "header.h"

namespace tar {

using Records = std::map<std::string, std::string, std::less<>>;

// About how many bytes of memory a map's entry takes beside its text, and records with theirs.
constexpr std::size_t entry_weight = 128;
[[nodiscard]] std::size_t weight_of(const Records& records);

// A later record replaces an earlier one with its key.
[[nodiscard]] Parsed<void> parse_records(std::string_view text, Records& records);

// Without a sign.
[[nodiscard]] Parsed<std::int64_t> parse_decimal(std::string_view text);

// In nanoseconds. Those hold the years from 1677 to 2262, and other times are cut to that.
[[nodiscard]] Parsed<std::int64_t> parse_time(std::string_view text);
[[nodiscard]] std::int64_t nanoseconds(std::int64_t seconds);

// Those in the name spaces that the file interface has, by their plain names.
[[nodiscard]] Records extended_attributes(const Records& records);

} // namespace tar
