#include "apps/shell/language/pattern.h"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "apps/shell/files.h"
#include "libfs/common/terminal_text.h"

namespace shell {
namespace {

char32_t take_character(std::string_view& text) {
    const utf8::Character character = utf8::decode(text);
    text.remove_prefix(character.length);
    return character.code;
}

char32_t take_literal(std::string_view& pattern) {
    if (pattern.size() > 1 && pattern[0] == '\\') {
        pattern.remove_prefix(1);
    }
    return take_character(pattern);
}

// Consumes the bracket expression that `pattern` starts with, unless it is never closed.
std::optional<bool> match_set(std::string_view& pattern, char32_t code) {
    std::string_view rest = pattern.substr(1);
    const bool negated = rest.starts_with('!') || rest.starts_with('^');
    rest.remove_prefix(negated ? 1 : 0);
    bool found = false;
    while (!rest.empty()) {
        const char32_t low = take_literal(rest);
        char32_t high = low;
        if (rest.size() > 1 && rest[0] == '-' && rest[1] != ']') {
            rest.remove_prefix(1);
            high = take_literal(rest);
        }
        found = found || (low <= code && code <= high);
        if (rest.starts_with(']')) {
            pattern = rest.substr(1);
            return found != negated;
        }
    }
    return std::nullopt;
}

bool match_one(std::string_view& pattern, char32_t code) {
    if (pattern[0] == '?') {
        pattern.remove_prefix(1);
        return true;
    }
    if (pattern[0] == '[') {
        if (const auto found = match_set(pattern, code)) {
            return *found;
        }
    }
    return take_literal(pattern) == code;
}

std::string unquote(std::string_view pattern) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] == '\\' && at + 1 < pattern.size()) {
            ++at;
        }
        text += pattern[at];
    }
    return text;
}

void add_matches(const std::string& prefix, std::string_view pattern, std::string_view suffix,
                 Expansion& found) {
    if (!has_wildcard(pattern)) {
        std::string path = prefix + unquote(pattern).append(suffix);
        if (const auto status = own_status_of(path)) {
            found.paths.push_back(std::move(path));
        } else {
            found.damaged = found.damaged || status.error() == EIO;
        }
        return;
    }
    int error = 0;
    const OrErrno<Names> names = read_directory(prefix.empty() ? "." : prefix, &error);
    found.damaged = found.damaged || (names ? error : names.error()) == EIO;
    for (const Name& name : names.value_or(Names{})) {
        const bool hidden = name.text.starts_with('.') && !pattern.starts_with('.');
        if (!hidden && matches(pattern, name.text) &&
            (suffix.empty() || leads_to_directory(prefix + name.text, name))) {
            found.paths.push_back((prefix + name.text).append(suffix));
        }
    }
}

} // namespace

bool has_wildcard(std::string_view pattern) {
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] == '\\') {
            ++at;
        } else if (std::string_view("*?[").contains(pattern[at])) {
            return true;
        }
    }
    return false;
}

// Only the latest star is ever retried, which is enough and keeps the time quadratic.
bool matches(std::string_view pattern, std::string_view name) {
    bool starred = false;
    std::string_view after_star;
    std::string_view retry;
    while (!name.empty()) {
        if (pattern.starts_with('*')) {
            pattern.remove_prefix(1);
            starred = true;
            after_star = pattern;
            retry = name;
        } else if (pattern.empty() || !match_one(pattern, take_character(name))) {
            if (!starred) {
                return false;
            }
            take_character(retry);
            name = retry;
            pattern = after_star;
        }
    }
    return pattern.find_first_not_of('*') == std::string_view::npos;
}

Expansion expand(std::string_view pattern) {
    Expansion found{.paths = {""}};
    while (!pattern.empty()) {
        const std::size_t slash = std::min(pattern.find('/'), pattern.size());
        const std::size_t next = std::min(pattern.find_first_not_of('/', slash), pattern.size());
        for (const std::string& prefix : std::exchange(found.paths, {})) {
            add_matches(prefix, pattern.substr(0, slash), pattern.substr(slash, next - slash),
                        found);
        }
        pattern.remove_prefix(next);
    }
    std::sort(found.paths.begin(), found.paths.end());
    return found;
}

} // namespace shell
