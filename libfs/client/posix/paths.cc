#include "libfs/client/posix/paths.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace posix {

constinit std::string_view working_directory;

void set_working_directory(std::string_view path) {
    static std::array<char, protocol::max_path> text;
    working_directory = {text.data(), path.copy(text.data(), text.size())};
}

Result<void> Location::resolve_at(int at, const char* path) {
    if (path == nullptr) {
        return fail(EFAULT);
    }
    if (path[0] == '/' || path[0] == '\0') {
        return start(path);
    }
    const OpenFile* file = TRY(file_of(at));
    if (file->kind() != Kind::directory) {
        return fail(ENOTDIR);
    }
    return start(path, file->handle);
}

std::optional<Kind> Location::device_in_dev() const {
    if (!is_from_root() || ending() != Ending::name) {
        return std::nullopt;
    }
    for (const auto& [name, kind] : {std::pair{"dev/null", Kind::null},
                                     {"dev/zero", Kind::zero},
                                     {"dev/full", Kind::full},
                                     {"dev/random", Kind::random},
                                     {"dev/urandom", Kind::random}}) {
        if (path() == name) {
            return kind;
        }
    }
    return std::nullopt;
}

namespace {

Result<void> enter(int at, const char* path) {
    Location location;
    TRY(location.resolve(at, path));
    TRY(location.return_to_root());
    const fs::Found found = TRY(location.lookup());
    if (found.attributes.kind != protocol::kind_directory) {
        return fail(ENOTDIR);
    }
    set_working_directory(found.canonical);
    return {};
}

// Without a buffer, allocates one; and then a `size` of 0 sets no limit.
Result<char*> give_absolute(std::string_view path, char* buffer, std::size_t size) {
    const std::size_t needed = path.size() + 2;
    if (size == 0 ? buffer != nullptr : size < needed) {
        return fail(size == 0 ? EINVAL : ERANGE);
    }
    if (buffer == nullptr) {
        buffer = static_cast<char*>(std::malloc(std::max(size, needed)));
    }
    if (buffer == nullptr) {
        return fail(ENOMEM);
    }
    buffer[0] = '/';
    buffer[1 + path.copy(buffer + 1, path.size())] = '\0';
    return buffer;
}

Result<char*> real_path(const char* path, char* buffer) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    const auto found = location.lookup();
    const std::string real =
        location.device() ? std::string(location.path()) : TRY(found).canonical;
    return give_absolute(real, buffer, buffer == nullptr ? 0 : PATH_MAX);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int chdir(const char* path) {
    const task::Guard guard;
    return to_c(enter(AT_FDCWD, path));
}
int fchdir(int descriptor) {
    const task::Guard guard;
    return descriptor == AT_FDCWD ? set_errno(EBADF) : to_c(enter(descriptor, "."));
}

char* getcwd(char* buffer, size_t size) {
    const task::Guard guard;
    return to_c(give_absolute(working_directory, buffer, size));
}

char* realpath(const char* path, char* buffer) {
    const task::Guard guard;
    return to_c(real_path(path, buffer));
}
}
