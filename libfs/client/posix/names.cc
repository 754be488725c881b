// The calls that open, make, remove and rename by name. nodes.cc has links and special files.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <memory>

#include "libfs/client/posix/attributes.h"

namespace posix {
namespace {

using Ending = Location::Ending;

std::uint64_t wire_flags(int flags) {
    const bool creates = (flags & O_CREAT) != 0;
    return (creates ? protocol::open_create : 0) |
           (creates && (flags & O_EXCL) != 0 ? protocol::open_exclusive : 0) |
           (creates && (flags & O_BLIND) != 0 ? protocol::open_blind : 0) |
           ((flags & O_TRUNC) != 0 ? protocol::open_truncate : 0) |
           ((flags & O_DIRECTORY) != 0 ? protocol::open_directory : 0);
}

fs::FileTray::Use use_of_tray(int flags) {
    using enum fs::FileTray::Use;
    if (transfer_mode != fs::Mode::automatic || (flags & O_SYNC) != 0) {
        return none;
    }
    if ((flags & O_ACCMODE) == O_RDONLY) {
        return (flags & (O_CREAT | O_TRUNC)) == 0 ? read : none;
    }
    return (flags & O_APPEND) != 0 ? append_to : write;
}

// For an open that has failed: success if it should be made again, beyond a link.
[[gnu::cold, gnu::noinline]] Result<void> go_on_opening(Location& location, fs::Error error,
                                                        int flags) {
    const bool is_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    const bool refuses = (is_new || (flags & O_NOFOLLOW) != 0) && location.ending() == Ending::name;
    const auto again = location.go_on(error, refuses ? LastLink::refuse : LastLink::follow);
    const bool is_at_link = again == fs::fail(fs::Error::meets_link) &&
                            location.links_met() <= protocol::max_links_followed;
    if (refuses && is_at_link && (is_new || (flags & O_DIRECTORY) != 0)) {
        return fail(is_new ? EEXIST : ENOTDIR);
    }
    return again;
}

Result<OpenFile*> open_location(Location& location, int flags) {
    const bool creates = (flags & O_CREAT) != 0;
    std::unique_ptr<OpenFile, OpenFile::GiveBack> file(OpenFile::take(flags));
    for (;;) {
        if (const auto device = location.device()) {
            if ((flags & O_DIRECTORY) != 0 || (creates && (flags & O_EXCL) != 0)) {
                return fail(creates ? EEXIST : ENOTDIR);
            }
            return new OpenFile(*device, flags);
        }
        if (creates && location.ending() != Ending::name) {
            return fail((flags & O_EXCL) != 0 && !location.ends_in_name() ? EEXIST : EISDIR);
        }
        file->tray.prepare(use_of_tray(flags));
        const auto attributes = fs::Names::open(
            file->handle, file->tray, location.directory(), location.path(), file->rights(),
            wire_flags(flags | (location.must_be_directory() ? O_DIRECTORY : 0)));
        if (!attributes) [[unlikely]] {
            TRY(go_on_opening(location, attributes.error(), flags));
            continue;
        }
        if (attributes->kind == protocol::kind_directory) {
            if (creates || (flags & O_TRUNC) != 0) {
                static_cast<void>(file->handle.close());
                return fail(EISDIR);
            }
            file->become_directory();
        }
        return file.release();
    }
}

// The descriptor comes first, so that a full table creates and truncates nothing.
[[gnu::flatten]] Result<int> open_at(int at, const char* path, int flags) {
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

Result<int> create_at(int at, const char* path, int flags, mode_t mode) {
    const fs::Creating creating(creation(mode));
    return open_at(at, path, flags);
}

Result<void> make_directory(int at, const char* path, mode_t mode) {
    Location location;
    TRY(location.resolve(at, path));
    if (!location.ends_in_name() || location.device()) {
        return fail(EEXIST);
    }
    const fs::Creating creating(creation(mode));
    return location.run([](const fs::Handle& directory, std::string_view name) {
        return fs::Names::make_directory(directory, name);
    });
}

Result<void> remove_name(Location& location, std::uint64_t kind) {
    return location.run([kind](const fs::Handle& directory, std::string_view path) {
        return fs::Names::remove(directory, path, kind);
    });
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
        return remove_name(location, protocol::kind_directory);
    }
}

[[gnu::flatten]] Result<void> remove_file(int at, const char* path) {
    Location location;
    TRY(location.resolve(at, path));
    if (location.device()) {
        return fail(EACCES);
    }
    if (location.ending() != Ending::name) {
        TRY(location.status(LastLink::keep));
        return fail(EISDIR);
    }
    return remove_name(location, protocol::kind_file);
}

Result<void> remove_either(const char* path) {
    const auto removed = remove_file(AT_FDCWD, path);
    return !removed && removed.error().value == EISDIR ? remove_directory(AT_FDCWD, path) : removed;
}

// Only a directory's name may end in a slash, before the call or after it.
Result<void> check_slashes(Location& from, Location& to, bool swaps) {
    if (swaps && to.ending() != Ending::name) {
        TRY(to.status(LastLink::keep));
    }
    if (from.ending() == Ending::name && (swaps || to.ending() == Ending::name)) {
        return {};
    }
    const bool is_directory = TRY(from.status(LastLink::keep)).kind == protocol::kind_directory;
    return is_directory ? Result<void>() : fail(ENOTDIR);
}

Result<void> rename_at(int at, const char* path, int new_at, const char* new_path, unsigned flags) {
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) {
        return fail(EINVAL);
    }
    Location from;
    Location to;
    TRY(from.resolve(at, path));
    TRY(to.resolve(new_at, new_path));
    if (!from.ends_in_name() || !to.ends_in_name()) {
        return fail(from.ends_in_name() && flags == RENAME_NOREPLACE ? EEXIST : EBUSY);
    }
    if (from.device() || to.device()) {
        return fail(EACCES);
    }
    TRY(check_slashes(from, to, flags == RENAME_EXCHANGE));
    const auto rename = [&](const fs::Handle& directory, std::string_view old) -> fs::Result<void> {
        if (flags == RENAME_NOREPLACE) {
            TRY(directory.ask(old, to.directory(), to.path(), fs::call::RenameToNew{}));
        } else if (flags == RENAME_EXCHANGE) {
            TRY(directory.ask(old, to.directory(), to.path(), fs::call::Exchange{}));
        } else {
            return fs::Names::rename(directory, old, to.directory(), to.path());
        }
        return {};
    };
    return from.run(rename, &to);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int open(const char* path, int flags, ...) {
    const task::Guard guard;
    if ((flags & O_CREAT) == 0) {
        return to_c(open_at(AT_FDCWD, path, flags));
    }
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return to_c(create_at(AT_FDCWD, path, flags, mode));
}

int openat(int at, const char* path, int flags, ...) {
    const task::Guard guard;
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return to_c(create_at(at, path, flags, mode));
}

int creat(const char* path, mode_t mode) {
    return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

int mkdir(const char* path, mode_t mode) {
    const task::Guard guard;
    return to_c(make_directory(AT_FDCWD, path, mode));
}
int mkdirat(int at, const char* path, mode_t mode) {
    const task::Guard guard;
    return to_c(make_directory(at, path, mode));
}

int rmdir(const char* path) {
    const task::Guard guard;
    return to_c(remove_directory(AT_FDCWD, path));
}
int unlink(const char* path) {
    const task::Guard guard;
    return to_c(remove_file(AT_FDCWD, path));
}
int remove(const char* path) {
    const task::Guard guard;
    return to_c(remove_either(path));
}

int unlinkat(int at, const char* path, int flags) {
    const task::Guard guard;
    if ((flags & ~AT_REMOVEDIR) != 0) {
        return set_errno(EINVAL);
    }
    return to_c(flags == AT_REMOVEDIR ? remove_directory(at, path) : remove_file(at, path));
}

int rename(const char* path, const char* new_path) {
    return renameat2(AT_FDCWD, path, AT_FDCWD, new_path, 0);
}
int renameat(int at, const char* path, int new_at, const char* new_path) {
    return renameat2(at, path, new_at, new_path, 0);
}
int renameat2(int at, const char* path, int new_at, const char* new_path, unsigned flags) {
    const task::Guard guard;
    return to_c(rename_at(at, path, new_at, new_path, flags));
}
}
