// Paths as they travel between tasks: relative, with one slash between names, and no "." or "..".
#pragma once

#include <string>
#include <string_view>

namespace fs {

// Takes the first name, and the slash behind it, off `path`.
constexpr std::string_view take_name(std::string_view& path) {
    const std::size_t slash = path.find('/');
    const std::string_view name = path.substr(0, slash);
    path.remove_prefix(slash == std::string_view::npos ? path.size() : slash + 1);
    return name;
}

constexpr bool is_plain_path(std::string_view path) {
    if (path.ends_with('/')) {
        return false;
    }
    while (!path.empty()) {
        const std::string_view name = take_name(path);
        if (name.empty() || name == "." || name == "..") {
            return false;
        }
    }
    return true;
}

constexpr std::string_view parent_path(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

// Whether `path` is `directory` or lies beneath it.
constexpr bool is_within(std::string_view path, std::string_view directory) {
    return directory.empty() || (path.starts_with(directory) && (path.size() == directory.size() ||
                                                                 path[directory.size()] == '/'));
}

// What is left of a `path` that is within `directory`.
constexpr std::string_view relative_path(std::string_view path, std::string_view directory) {
    path.remove_prefix(directory.size());
    return path.starts_with('/') ? path.substr(1) : path;
}

inline std::string join_paths(std::string_view directory, std::string_view path) {
    std::string joined(directory);
    if (!directory.empty() && !path.empty()) {
        joined += '/';
    }
    return joined += path;
}

} // namespace fs
