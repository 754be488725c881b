// Turns a program's path into one that a server accepts: relative to a directory handle, with no
// ".", ".." or spare slashes. With no symbolic links, ".." just drops a name, once that name is
// known to be a directory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libfs/client/posix/descriptors.h"

namespace posix {

using fs::root;

// From the root, with no slash in front.
std::string& working_directory();

constexpr mode_t mode_of_file(bool read_only) {
    return read_only ? 0444 : 0644;
}

class Location {
public:
    enum class Ending : std::uint8_t { name, name_and_slash, dot, dot_dot, root };

    Location() = default;
    Location(const Location&) = delete;
    Location& operator=(const Location&) = delete;

    // `at` is a directory's descriptor, or AT_FDCWD. `path` must outlive the location.
    [[nodiscard]] Result<void> resolve(int at, const char* path);

    [[nodiscard]] const fs::Handle& directory() const {
        return start_ == nullptr ? root() : start_->handle;
    }
    [[nodiscard]] std::string_view path() const { return {spelling_, length_}; }
    [[nodiscard]] std::string path_from_root() const;

    [[nodiscard]] Ending ending() const { return ending_; }
    [[nodiscard]] bool ends_in_name() const { return ending_ <= Ending::name_and_slash; }

    // /dev/null, /dev/zero and /dev/full are this library's own, whatever the volume holds.
    [[nodiscard]] std::optional<Kind> device() const {
        return path().starts_with("dev/") ? device_in_dev() : std::nullopt;
    }

    // ENOENT if there is nothing; ENOTDIR if a file is spelled as only a directory can be.
    [[nodiscard]] Result<fs::Found> find() const;
    [[nodiscard]] Result<fs::OpenedHandle> open(fs::Rights rights) const;

    // The same, for the attributes that a lookup of this location gave.
    [[nodiscard]] Result<void> check(const fs::Attributes& attributes) const {
        if (attributes.kind == protocol::kind_absent) {
            return fail(ENOENT);
        }
        const bool fits = !must_be_directory() || attributes.kind == protocol::kind_directory;
        return fits ? Result<void>() : fail(ENOTDIR);
    }

    // What an open of this location must add to its flags.
    [[nodiscard]] std::uint64_t open_flags() const {
        return must_be_directory() ? protocol::open_directory : 0;
    }

private:
    [[nodiscard]] bool must_be_directory() const { return ending_ != Ending::name && length_ != 0; }
    [[nodiscard]] std::optional<Kind> device_in_dev() const;
    Result<void> rewrite(int at, std::string_view text);
    Result<void> append(std::string_view name);
    Result<void> follow(std::string_view path);

    const OpenFile* start_ = nullptr;
    Ending ending_ = Ending::root;
    std::size_t length_ = 0;
    std::array<char, protocol::max_path> text_;
    const char* spelling_ = text_.data(); // or the caller's own, if that is plain already
};

} // namespace posix
