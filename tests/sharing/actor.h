// What the director and its actors share.
#pragma once

#include <protocol/actor.h>

#include <array>
#include <string>
#include <string_view>

namespace sharing {

constexpr std::size_t max_data = 128 << 10; // as in actor.idl

// clang-format off
enum class Call : std::uint8_t {
    stat, fstat, open, opendir, list, close, read, write, seek, ftruncate, truncate, utimes, chmod,
    mkdir, rmdir, unlink, rename, link, symlink, readlink, statvfs
};
inline constexpr std::array call_names{
    "stat", "fstat", "open", "opendir", "list", "close", "read", "write", "seek", "ftruncate",
    "truncate", "utimes", "chmod", "mkdir", "rmdir", "unlink", "rename", "link", "symlink",
    "readlink", "statvfs"};
// clang-format on

// Ends the run with status 1.
[[noreturn]] void fail(const std::string& what);

[[noreturn]] void act();

// How `list` gives an entry. Each ends in a line break.
std::string listed(std::string_view name, unsigned type);

} // namespace sharing
