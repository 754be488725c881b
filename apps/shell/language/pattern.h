// sh's patterns: `*`, `?`, `[a-z]` and `[!a-z]`, over UTF-8 characters. A backslash quotes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shell {

bool has_wildcard(std::string_view pattern);
bool matches(std::string_view pattern, std::string_view name);

struct Expansion {
    std::vector<std::string> paths; // sorted
    bool damaged = false;           // some directory gave EIO, so paths may be missing
};

// A name's leading dot must be spelled out.
Expansion expand(std::string_view pattern);

} // namespace shell
