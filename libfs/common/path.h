// Paths as they travel between tasks: relative, with one slash between names, and no "." or "..".
// A layer's paths start with a slash, and the functions from parent_path() on take those too.
#pragma once

#include <string>
#include <string_view>

#include "libfs/common/text_words.h"

namespace fs {

// Takes the first name, and the slash behind it, off `path`.
inline std::string_view take_name(std::string_view& path) {
    const std::string_view name(path.begin(), path.begin() + find_byte(path, '/'));
    path.remove_prefix(name.size() == path.size() ? name.size() : name.size() + 1);
    return name;
}

namespace detail {

// Whether a name starts with a dot or is empty, the last one aside.
[[gnu::always_inline]] inline bool has_odd_start(std::string_view path) {
    static_assert(('.' | 1) == '/');
    if ((path.front() | 1) == '/') {
        return true;
    }
    const std::string_view before(path.data(), path.size() - 1);
    return !all_words(before, [&](std::size_t at, TextWord word) {
        const TextWord next = front_word(path.data() + at + 1, before.size()) | each_byte(1);
        return zero_bytes((word ^ each_byte('/')) | (next ^ each_byte('/'))) == 0;
    });
}

[[gnu::noinline]] inline bool has_only_plain_names(std::string_view path) {
    while (!path.empty()) {
        const std::string_view name = take_name(path);
        if (name.empty() || name == "." || name == "..") {
            return false;
        }
    }
    return true;
}

[[gnu::noinline]] inline std::string join_at_slash(std::string_view directory,
                                                   std::string_view path) {
    path.remove_prefix(path.starts_with('/') ? 1 : 0);
    const bool lacks_slash = !directory.ends_with('/') && !path.empty();
    return std::string(directory).append(lacks_slash ? "/" : "").append(path);
}

} // namespace detail

inline bool is_plain_path(std::string_view path) {
    return path.empty() || (path.back() != '/' &&
                            (!detail::has_odd_start(path) || detail::has_only_plain_names(path)));
}

// That of "/a" is "/". Those of "/" and "a" are empty.
constexpr std::string_view parent_path(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return path.substr(0, slash == 0                        ? std::size_t{path.size() > 1}
                          : slash == std::string_view::npos ? 0
                                                            : slash);
}

constexpr std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

// Whether `path` is `directory` or lies beneath it.
constexpr bool is_within(std::string_view path, std::string_view directory) {
    return directory.empty() || (path.starts_with(directory) &&
                                 (path.size() == directory.size() ||
                                  path[directory.size()] == '/' || directory.back() == '/'));
}

// What is left of a `path` that is within `directory`.
constexpr std::string_view relative_path(std::string_view path, std::string_view directory) {
    path.remove_prefix(directory.size());
    return path.starts_with('/') ? path.substr(1) : path;
}

// The same for another spelling of that directory: `path` less as many names as it has.
inline std::string beneath(std::string_view path, std::string_view directory) {
    for (; !directory.empty(); take_name(directory)) {
        take_name(path);
    }
    return std::string(path);
}

inline std::string join_paths(std::string_view directory, std::string_view path) {
    if (directory.empty() || path.empty()) {
        return std::string(directory.empty() ? path : directory);
    }
    if (directory.back() == '/' || path.front() == '/') [[unlikely]] {
        return detail::join_at_slash(directory, path);
    }
    std::string joined(directory.size() + 1 + path.size(), '/');
    std::memcpy(joined.data(), directory.data(), directory.size());
    std::memcpy(&joined[directory.size() + 1], path.data(), path.size());
    return joined;
}

} // namespace fs
