// Where a program's path leads. libfs/client/links.h does the resolving; this adds the working
// directory, descriptors of directories, and the library's own devices.
#pragma once

#include <optional>
#include <string>

#include "libfs/client/links.h"
#include "libfs/client/names/names.h"
#include "libfs/client/posix/descriptors.h"

namespace posix {

using fs::LastLink;
using fs::root;

// From the root, with no slash in front and no link on it. It lasts until the next change.
extern std::string_view working_directory;
void set_working_directory(std::string_view path);

class Location : public fs::Resolver {
public:
    Location() : Resolver(app_root(), fs::Names::status) {}

    // `at` is a directory's descriptor, or AT_FDCWD. `path` must outlive the location.
    [[nodiscard, gnu::always_inline]] Result<void> resolve(int at, const char* path) {
        if (at != AT_FDCWD || path == nullptr) [[unlikely]] {
            return resolve_at(at, path);
        }
        return start(path, working_directory);
    }

    // A slash after a link asks for what it leads to, even of a call that follows none.
    [[nodiscard]] LastLink last_link(int at_flags) const {
        const bool keeps = (at_flags & AT_SYMLINK_NOFOLLOW) != 0 && ending() == Ending::name;
        return keeps ? LastLink::keep : LastLink::follow;
    }

    // /dev/null and the like are this library's own, whatever the volume holds.
    [[nodiscard]] std::optional<Kind> device() const {
        return path().starts_with("dev/") ? device_in_dev() : std::nullopt;
    }

private:
    // Inline, unlike root().
    static const fs::Handle& app_root() {
        static const fs::Handle& known = root();
        return known;
    }

    Result<void> resolve_at(int at, const char* path);
    [[nodiscard]] std::optional<Kind> device_in_dev() const;
};

} // namespace posix
