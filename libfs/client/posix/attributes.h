// A file's attributes as a program sees them, and the file that a call on them is about.
#pragma once

#include <sys/stat.h>

#include "libfs/client/posix/paths.h"

namespace posix {

constexpr fs::Rights change_rights = protocol::right_change | protocol::right_attributes;

// The S_IFMT bits of each protocol::kind_*.
inline constexpr std::array<std::uint16_t, 8> types{0,       S_IFREG,  S_IFDIR, S_IFLNK,
                                                    S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK};

constexpr mode_t type_of(std::uint64_t kind) {
    return types[kind % types.size()];
}

// On a volume without modes.
constexpr mode_t mode_of_file(bool read_only) {
    return read_only ? 0444 : 0644;
}

constexpr mode_t mode_of(const fs::Attributes& attributes) {
    if ((attributes.known & protocol::field_mode) != 0) {
        return type_of(attributes.kind) | (attributes.mode & ALLPERMS);
    }
    if (attributes.kind == protocol::kind_file) {
        return S_IFREG | mode_of_file(fs::is_read_only(attributes));
    }
    return type_of(attributes.kind) |
           (attributes.kind == protocol::kind_symbolic_link ? 0777 : 0755);
}

extern mode_t creation_mask;

inline protocol::Creation creation(mode_t mode) {
    return {.given = protocol::field_mode, .mode = mode & ALLPERMS & ~creation_mask};
}

// Of the console, or one of the library's devices.
[[gnu::cold]] fs::Attributes attributes_of(Kind device);

// A link may lead to one of the library's devices, so those are looked for again.
inline fs::Result<fs::Attributes> attributes_at(Location& location, int at_flags) {
    auto attributes = location.device() ? fs::fail(fs::Error::not_found)
                                        : location.status(location.last_link(at_flags));
    if (const auto device = location.device()) [[unlikely]] {
        attributes = attributes_of(*device);
    }
    return attributes;
}

// What one call of the plain, f-, l- or -at form acts on.
class Subject {
public:
    explicit Subject(int descriptor) : at_(descriptor), is_open_(true) {}

    // `flags` may have AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
    Subject(int at, const char* path, int flags);

    [[nodiscard]] Result<fs::Attributes> attributes() const;

    // A handle with `rights`, which lasts as long as this. Null for one of the library's devices.
    [[nodiscard]] Result<fs::Handle*> open(fs::Rights rights);

private:
    Result<void> resolve(Location& location) const;

    int at_;
    bool is_open_;
    int flags_ = 0;
    const char* path_ = nullptr;
    fs::Handle opened_;
};

// Another open of the same file, which the servers judge anew. ESTALE if its path no longer leads
// to it.
[[nodiscard]] Result<fs::Handle> open_again(const fs::Handle& file, fs::Rights rights);

} // namespace posix
