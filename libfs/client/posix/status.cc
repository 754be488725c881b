// The calls that look at a file or its volume.
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "libfs/client/posix/attributes.h"

namespace posix {
namespace {

using FileStatus = struct stat;
using VolumeStatus = struct statvfs;

dev_t device_of(const fs::Attributes& attributes) {
    return static_cast<std::uint16_t>(fs::volume_number(attributes.identity) + 1);
}

// stdio sizes its buffers by st_blksize, and a crossing for each small cluster would be a waste.
constexpr std::uint64_t least_block_size = 4096;

timespec to_timespec(std::int64_t nanoseconds) {
    constexpr std::int64_t second = 1'000'000'000;
    // The complement of a time before 1970 is not negative, and dividing that rounds down.
    const std::int64_t sign = nanoseconds >> 63;
    const auto whole = static_cast<std::uint64_t>(nanoseconds ^ sign) / second;
    const std::int64_t seconds = static_cast<std::int64_t>(whole) ^ sign;
    return {seconds, nanoseconds - seconds * second};
}

void describe(const fs::Attributes& attributes, FileStatus& status) {
    status.st_dev = device_of(attributes);
    status.st_ino = fs::file_number(attributes.identity);
    status.st_mode = mode_of(attributes);
    status.st_nlink = 1;
    status.st_uid = attributes.owner;
    status.st_gid = attributes.group;
    status.st_rdev = 0;
    status.st_size = static_cast<off_t>(attributes.size);
    status.st_atim = to_timespec(attributes.accessed);
    status.st_mtim = status.st_ctim = to_timespec(attributes.modified);
    status.st_blksize = static_cast<blksize_t>(std::max(attributes.block_size, least_block_size));
    status.st_blocks = static_cast<blkcnt_t>((attributes.allocated + 511) / 512);
    const timespec birth = to_timespec(attributes.created);
    status.st_birthtime = birth.tv_sec;
    status.st_birthtimensec = birth.tv_nsec;
    if (attributes.known == 0) {
        return;
    }
    if ((attributes.known & protocol::field_links) != 0) {
        status.st_nlink = std::min<unsigned>(attributes.links, std::numeric_limits<nlink_t>::max());
    }
    if ((attributes.known & protocol::field_changed) != 0) {
        status.st_ctim = to_timespec(attributes.changed);
    }
    status.st_rdev = makedev(attributes.device >> protocol::device_minor_bits,
                             attributes.device % (1U << protocol::device_minor_bits));
}

Result<void> status_of(Subject subject, FileStatus& status) {
    describe(TRY(subject.attributes()), status);
    return {};
}

[[gnu::noinline]] int ask_status(int descriptor, FileStatus& status) {
    return to_c(status_of(Subject(descriptor), status));
}

[[gnu::flatten, gnu::noinline]] int status_at(int at, const char* path, int flags,
                                              FileStatus& status) {
    Location location;
    if (const auto resolved = location.resolve(at, path); !resolved) {
        return to_c(resolved);
    }
    const auto attributes = attributes_at(location, flags);
    if (!attributes) {
        return set_errno(attributes.error());
    }
    describe(*attributes, status);
    return 0;
}

// Only the servers know the rules, so this asks them, by opening. As for root, a mode can deny
// nothing but running a file.
Result<void> check_access(Subject subject, int wanted) {
    if ((wanted & ~(R_OK | W_OK | X_OK)) != 0) {
        return fail(EINVAL);
    }
    const mode_t mode = mode_of(TRY(subject.attributes()));
    if ((wanted & X_OK) != 0 && !S_ISDIR(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0) {
        return fail(EACCES);
    }
    const fs::Rights writing = S_ISREG(mode) ? fs::write_rights : protocol::right_change;
    const fs::Rights rights =
        ((wanted & R_OK) != 0 ? fs::read_rights : 0) | ((wanted & W_OK) != 0 ? writing : 0);
    const fs::Handle* handle = rights == 0 ? nullptr : TRY(subject.open(rights));
    // A read-only volume refuses to open a file for writing, but a directory only once it is used.
    const bool is_frozen = handle != nullptr && S_ISDIR(mode) && (wanted & W_OK) != 0 &&
                           (TRY(handle->volume()).flags & protocol::volume_read_only) != 0;
    return is_frozen ? fail(EROFS) : Result<void>();
}

Result<void> describe_volume(Subject subject, VolumeStatus& status) {
    fs::Handle* handle = TRY(subject.open(protocol::right_attributes));
    if (handle == nullptr) {
        return fail(ENOSYS);
    }
    const fs::VolumeStatus volume = TRY(handle->volume());
    status = {
        .f_bsize = volume.block_size,
        .f_frsize = volume.block_size,
        .f_blocks = volume.blocks,
        .f_bfree = volume.free_blocks,
        .f_bavail = volume.free_blocks,
        .f_files = static_cast<fsfilcnt_t>(volume.files),
        .f_ffree = static_cast<fsfilcnt_t>(volume.free_files),
        .f_favail = static_cast<fsfilcnt_t>(volume.free_files),
        .f_fsid = static_cast<unsigned long>(device_of(TRY(handle->attributes()))),
        .f_flag = (volume.flags & protocol::volume_read_only) != 0 ? ST_RDONLY : 0UL,
        .f_namemax = volume.max_name,
    };
    return {};
}

[[gnu::always_inline]] inline int status_of_open(int descriptor, FileStatus* status) {
    const OpenFile* file = find_file(descriptor);
    if (fs::Attributes shown; file != nullptr && file->handle.published(shown)) [[likely]] {
        describe(shown, *status);
        return 0;
    }
    if (const fs::Attributes* kept = file != nullptr ? file->tray.attributes() : nullptr) {
        describe(*kept, *status);
        return 0;
    }
    return ask_status(descriptor, *status);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

// Flat, so that published attributes go from their page to `status` through registers.
[[gnu::flatten]] int fstat(int descriptor, FileStatus* status) {
    return on_descriptor<status_of_open>(descriptor, status);
}
int stat(const char* path, FileStatus* status) {
    return guarded<status_at>(AT_FDCWD, path, 0, std::ref(*status));
}
int lstat(const char* path, FileStatus* status) {
    return guarded<status_at>(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, std::ref(*status));
}

int fstatat(int at, const char* path, FileStatus* status, int flags) {
    if ((flags & ~AT_SYMLINK_NOFOLLOW) == 0) {
        return guarded<status_at>(at, path, flags, std::ref(*status));
    }
    const task::Guard guard;
    return to_c(status_of({at, path, flags}, *status));
}

int access(const char* path, int wanted) {
    return faccessat(AT_FDCWD, path, wanted, 0);
}

int faccessat(int at, const char* path, int wanted, int flags) {
    const task::Guard guard;
    return to_c(check_access({at, path, flags & ~AT_EACCESS}, wanted));
}

int statvfs(const char* path, VolumeStatus* status) {
    const task::Guard guard;
    return to_c(describe_volume({AT_FDCWD, path, 0}, *status));
}
int fstatvfs(int descriptor, VolumeStatus* status) {
    const task::Guard guard;
    return to_c(describe_volume(Subject(descriptor), *status));
}
}
