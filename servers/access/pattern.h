// A rule's path. Within a name, `*` stands for any characters and `?` for one. A name that is
// just `**` stands for any number of names, none included.
#pragma once

#include <optional>
#include <string_view>

namespace acl {

// Patterns and paths are as in libfs/common/path.h.
[[nodiscard]] bool matches(std::string_view pattern, std::string_view path);
[[nodiscard]] bool may_match_beneath(std::string_view pattern, std::string_view directory);
[[nodiscard]] bool matches_name(std::string_view pattern, std::string_view name);

// The leading names that have no wildcard.
[[nodiscard]] std::string_view literal_prefix(std::string_view pattern);

// Whether it is sure to match `directory` and all that is beneath it.
[[nodiscard]] bool matches_all_within(std::string_view pattern, std::string_view directory);

// For a pattern that may match beneath `directory`: the one name in that directory which all those
// paths go through, if there is such.
[[nodiscard]] std::optional<std::string_view> only_way_down(std::string_view pattern,
                                                            std::string_view directory);

} // namespace acl
