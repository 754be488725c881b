// The calls that open, make, remove and rename by name.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "libfs/client/posix/paths.h"

namespace posix {
namespace {

using Ending = Location::Ending;

std::uint64_t wire_flags(int flags) {
    const bool creates = (flags & O_CREAT) != 0;
    return (creates ? protocol::open_create : 0) |
           (creates && (flags & O_EXCL) != 0 ? protocol::open_exclusive : 0) |
           ((flags & O_TRUNC) != 0 ? protocol::open_truncate : 0) |
           ((flags & O_DIRECTORY) != 0 ? protocol::open_directory : 0);
}

Result<OpenFile*> open_location(const Location& location, int flags) {
    const bool creates = (flags & O_CREAT) != 0;
    if (const auto device = location.device()) {
        if ((flags & O_DIRECTORY) != 0 || (creates && (flags & O_EXCL) != 0)) {
            return fail(creates ? EEXIST : ENOTDIR);
        }
        return new OpenFile(*device, flags);
    }
    if (creates && location.ending() != Ending::name) {
        return fail((flags & O_EXCL) != 0 && !location.ends_in_name() ? EEXIST : EISDIR);
    }
    const int access = flags & O_ACCMODE;
    const fs::Rights rights =
        (access != O_WRONLY ? fs::read_rights : 0) | (access != O_RDONLY ? fs::write_rights : 0);
    auto file = std::make_unique<OpenFile>(Kind::file, flags);
    const auto attributes = file->handle.open_in(location.directory(), location.path(), rights,
                                                 wire_flags(flags) | location.open_flags());
    if (!attributes) {
        return std::unexpected(attributes.error());
    }
    if (attributes->kind != protocol::kind_directory) {
        return file.release();
    }
    if (creates || (flags & O_TRUNC) != 0) {
        return fail(EISDIR);
    }
    auto* directory = new OpenFile(Kind::directory, flags, std::move(file->handle));
    directory->path = location.path_from_root();
    return directory;
}

// The descriptor comes first, so that a full table creates and truncates nothing.
Result<int> open_at(int at, const char* path, int flags) {
    if ((flags & O_ACCMODE) == O_ACCMODE ||
        ((flags & O_CREAT) != 0 && (flags & O_DIRECTORY) != 0)) {
        return fail(EINVAL);
    }
    const int descriptor = TRY(free_descriptor());
    Location location;
    TRY(location.resolve(at, path));
    install(descriptor, TRY(open_location(location, flags)));
    if ((flags & O_CLOEXEC) != 0) {
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
    return descriptor;
}

Result<void> make_directory(int at, const char* path) {
    Location location;
    TRY(location.resolve(at, path));
    if (!location.ends_in_name() || location.device()) {
        return fail(EEXIST);
    }
    return location.directory().make_directory(location.path());
}

Result<void> remove_directory(int at, const char* path) {
    Location location;
    TRY(location.resolve(at, path));
    switch (location.ending()) {
    case Ending::dot:
        return fail(EINVAL);
    case Ending::dot_dot:
        return fail(ENOTEMPTY);
    case Ending::root:
        return fail(EBUSY);
    default:
        return location.directory().remove(location.path(), protocol::kind_directory);
    }
}

Result<void> remove_file(int at, const char* path) {
    Location location;
    TRY(location.resolve(at, path));
    if (location.device()) {
        return fail(EACCES);
    }
    if (location.ending() != Ending::name) {
        TRY(location.find());
        return fail(EISDIR);
    }
    return location.directory().remove(location.path(), protocol::kind_file);
}

Result<void> remove_either(const char* path) {
    const auto removed = remove_file(AT_FDCWD, path);
    return !removed && removed.error().value == EISDIR ? remove_directory(AT_FDCWD, path) : removed;
}

Result<void> rename_at(int at, const char* path, int new_at, const char* new_path) {
    Location from;
    Location to;
    TRY(from.resolve(at, path));
    TRY(to.resolve(new_at, new_path));
    if (!from.ends_in_name() || !to.ends_in_name()) {
        return fail(EBUSY);
    }
    if (from.device() || to.device()) {
        return fail(EACCES);
    }
    if ((from.ending() != Ending::name || to.ending() != Ending::name) &&
        TRY(from.find()).attributes.kind != protocol::kind_directory) {
        return fail(ENOTDIR);
    }
    return from.directory().rename(from.path(), to.directory(), to.path());
}

} // namespace
} // namespace posix

using namespace posix;

// Volumes keep no permissions, so every mode argument is ignored.
extern "C" {

int open(const char* path, int flags, ...) {
    return to_c(open_at(AT_FDCWD, path, flags));
}
int openat(int at, const char* path, int flags, ...) {
    return to_c(open_at(at, path, flags));
}
int creat(const char* path, mode_t /*mode*/) {
    return open(path, O_WRONLY | O_CREAT | O_TRUNC);
}

int mkdir(const char* path, mode_t /*mode*/) {
    return to_c(make_directory(AT_FDCWD, path));
}
int mkdirat(int at, const char* path, mode_t /*mode*/) {
    return to_c(make_directory(at, path));
}

int rmdir(const char* path) {
    return to_c(remove_directory(AT_FDCWD, path));
}
int unlink(const char* path) {
    return to_c(remove_file(AT_FDCWD, path));
}
int remove(const char* path) {
    return to_c(remove_either(path));
}

int unlinkat(int at, const char* path, int flags) {
    if ((flags & ~AT_REMOVEDIR) != 0) {
        return set_errno(EINVAL);
    }
    return to_c(flags == AT_REMOVEDIR ? remove_directory(at, path) : remove_file(at, path));
}

int rename(const char* path, const char* new_path) {
    return to_c(rename_at(AT_FDCWD, path, AT_FDCWD, new_path));
}

int renameat(int at, const char* path, int new_at, const char* new_path) {
    return to_c(rename_at(at, path, new_at, new_path));
}

// There are no links of either kind. These answer as Linux does on FAT.
int link(const char* /*path*/, const char* /*new_path*/) {
    return set_errno(EPERM);
}
int symlink(const char* /*target*/, const char* /*path*/) {
    return set_errno(EPERM);
}

ssize_t readlink(const char* path, char* /*buffer*/, size_t /*size*/) {
    return access(path, F_OK) == 0 ? set_errno(EINVAL) : -1;
}
}
