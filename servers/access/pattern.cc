#include "servers/access/pattern.h"

#include <utility>

#include "libfs/common/path.h"
#include "libfs/common/utf8.h"

namespace acl {
namespace {

std::string_view take_character(std::string_view& text) {
    const std::string_view before = text;
    fs::take_utf8(text);
    return before.substr(0, before.size() - text.size());
}

// Matches a text of items, which `take` splits off. Only the latest wildcard is ever widened,
// which finds every match and keeps the work to pattern times text.
template <typename Take, typename Same>
bool match(std::string_view pattern, std::string_view text, std::string_view wildcard, Take take,
           Same same) {
    std::optional<std::pair<std::string_view, std::string_view>> retry;
    while (!pattern.empty() || !text.empty()) {
        const std::string_view item = pattern.empty() ? pattern : take(pattern);
        if (item == wildcard) {
            if (pattern.empty()) {
                return true;
            }
            retry = {pattern, text};
        } else if (item.empty() || text.empty() || !same(item, take(text))) {
            if (!retry || retry->second.empty()) {
                return false;
            }
            take(retry->second);
            pattern = retry->first;
            text = retry->second;
        }
    }
    return true;
}

} // namespace

bool matches_name(std::string_view pattern, std::string_view name) {
    const auto same = [](std::string_view item, std::string_view character) {
        return item == "?" || item == character;
    };
    return pattern == name || match(pattern, name, "*", take_character, same);
}

bool matches(std::string_view pattern, std::string_view path) {
    return match(pattern, path, "**", fs::take_name, matches_name);
}

bool may_match_beneath(std::string_view pattern, std::string_view directory) {
    while (!pattern.empty()) {
        const std::string_view name = fs::take_name(pattern);
        if (name == "**" || directory.empty()) {
            return true;
        }
        if (!matches_name(name, fs::take_name(directory))) {
            return false;
        }
    }
    return false;
}

bool matches_all_within(std::string_view pattern, std::string_view directory) {
    return (pattern == "**" || pattern.ends_with("/**")) && matches(pattern, directory);
}

std::optional<std::string_view> only_way_down(std::string_view pattern,
                                              std::string_view directory) {
    for (; !directory.empty(); fs::take_name(directory)) {
        if (fs::take_name(pattern) == "**") {
            return std::nullopt;
        }
    }
    const std::string_view name = fs::take_name(pattern);
    return name.find_first_of("*?") == std::string_view::npos ? std::optional(name) : std::nullopt;
}

std::string_view literal_prefix(std::string_view pattern) {
    const std::size_t wildcard = pattern.find_first_of("*?");
    return wildcard == std::string_view::npos ? pattern
                                              : fs::parent_path(pattern.substr(0, wildcard));
}

} // namespace acl
