// Why something was not copied, and what both directions need to say so.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "host/proxy/system/system.h"

namespace proxy::copy {

struct Loss {
    Loss(int number) : number(number), reason(describe(number)) {}
    Loss(int number, std::string reason) : number(number), reason(std::move(reason)) {}

    int number; // an errno value
    std::string reason;
};

template <typename T = void>
using Tried = std::expected<T, Loss>;

[[nodiscard]] inline std::unexpected<Loss> lose(std::string reason) {
    return std::unexpected(Loss(0, std::move(reason)));
}

// `action` is what could not be done.
[[nodiscard]] inline std::unexpected<Loss> cannot(std::string_view action, int number = errno) {
    return std::unexpected(Loss(number, "cannot " + std::string(action) + ": " + describe(number)));
}

// One of the host's files.
using Inode = std::pair<dev_t, ino_t>;

[[nodiscard]] inline Inode inode_of(const struct stat& status) {
    return {status.st_dev, status.st_ino};
}

struct Extended {
    std::string name;
    std::vector<std::byte> value;
};

// The extended attributes that hold a file's access list, and the one that a directory hands down.
inline constexpr std::array access_lists{"system.posix_acl_access", "system.posix_acl_default"};

[[nodiscard]] inline bool has_name(const std::vector<Extended>& all, std::string_view name) {
    return std::ranges::find(all, name, &Extended::name) != all.end();
}

// Empty parts count, so "a/" has two.
[[nodiscard]] inline std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
        end = text.find(separator);
        parts.emplace_back(text.substr(0, end));
    }
    return parts;
}

[[nodiscard]] inline std::string join(const std::string& directory, const std::string& name) {
    return directory.ends_with('/') ? directory + name : directory + '/' + name;
}

// The name that the copy of a path gets. It is empty for "/", "a/." and "a/..", which stand for a
// directory's contents.
[[nodiscard]] inline std::string name_for_copy(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    path.remove_prefix(path.rfind('/') + 1);
    return path == "." || path == ".." ? "" : std::string(path);
}

// A name for something until it is whole. Each is new.
[[nodiscard]] std::string draft_name();

} // namespace proxy::copy
