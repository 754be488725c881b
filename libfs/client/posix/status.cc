// The calls that look at a file or its volume.
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "libfs/client/posix/paths.h"

namespace posix {
namespace {

using FileStatus = struct stat;
using VolumeStatus = struct statvfs;

constexpr dev_t library_device = 0;

dev_t device_of(const fs::Attributes& attributes) {
    return static_cast<dev_t>(library_device + 1 + fs::volume_number(attributes.identity));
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
    const mode_t file_mode = S_IFREG | mode_of_file(fs::is_read_only(attributes));
    status = {
        .st_dev = device_of(attributes),
        .st_ino = fs::file_number(attributes.identity),
        .st_mode = attributes.kind == protocol::kind_directory ? S_IFDIR | 0755 : file_mode,
        .st_nlink = 1,
        .st_size = static_cast<off_t>(attributes.size),
        .st_atim = to_timespec(attributes.accessed),
        .st_mtim = to_timespec(attributes.modified),
        .st_ctim = to_timespec(attributes.modified),
        .st_blksize = static_cast<blksize_t>(std::max(attributes.block_size, least_block_size)),
        .st_blocks = static_cast<blkcnt_t>((attributes.allocated + 511) / 512),
    };
    const timespec birth = to_timespec(attributes.created);
    status.st_birthtime = birth.tv_sec;
    status.st_birthtimensec = birth.tv_nsec;
}

void describe(Kind device, FileStatus& status) {
    status = {.st_dev = library_device,
              .st_ino = static_cast<ino_t>(device),
              .st_mode = S_IFCHR | 0666,
              .st_nlink = 1,
              .st_blksize = least_block_size};
}

[[gnu::noinline]] Result<void> status_of(int descriptor, FileStatus& status) {
    OpenFile* file = TRY(file_of(descriptor));
    if (file->handle.is_open()) {
        describe(TRY(file->handle.attributes()), status);
    } else {
        describe(file->kind(), status);
    }
    return {};
}

Result<void> status_at(int at, const char* path, FileStatus& status) {
    Location location;
    TRY(location.resolve(at, path));
    if (const auto device = location.device()) {
        describe(*device, status);
        return {};
    }
    const auto attributes = location.directory().status(location.path());
    if (!attributes) {
        return std::unexpected(attributes.error());
    }
    TRY(location.check(*attributes));
    describe(*attributes, status);
    return {};
}

// Only the servers know the rules, so this asks them, by opening.
Result<void> check_access(int at, const char* path, int wanted) {
    if ((wanted & ~(R_OK | W_OK | X_OK)) != 0) {
        return fail(EINVAL);
    }
    Location location;
    TRY(location.resolve(at, path));
    const bool is_device = location.device().has_value();
    const bool is_directory =
        !is_device && TRY(location.find()).attributes.kind == protocol::kind_directory;
    if ((wanted & X_OK) != 0 && !is_directory) {
        return fail(EACCES);
    }
    const fs::Rights writing = is_directory ? protocol::right_change : fs::write_rights;
    const fs::Rights rights =
        ((wanted & R_OK) != 0 ? fs::read_rights : 0) | ((wanted & W_OK) != 0 ? writing : 0);
    if (rights == 0 || is_device) {
        return {};
    }
    const fs::Handle handle = TRY(location.open(rights)).handle;
    // A read-only volume refuses to open a file for writing, but a directory only once it is used.
    const bool is_frozen = is_directory && (wanted & W_OK) != 0 &&
                           (TRY(handle.volume()).flags & protocol::volume_read_only) != 0;
    return is_frozen ? fail(EROFS) : Result<void>();
}

Result<void> describe_volume(fs::Handle& handle, VolumeStatus& status) {
    const fs::VolumeStatus volume = TRY(handle.volume());
    status = {
        .f_bsize = volume.block_size,
        .f_frsize = volume.block_size,
        .f_blocks = volume.blocks,
        .f_bfree = volume.free_blocks,
        .f_bavail = volume.free_blocks,
        .f_fsid = static_cast<unsigned long>(device_of(TRY(handle.attributes()))),
        .f_flag = (volume.flags & protocol::volume_read_only) != 0 ? ST_RDONLY : 0UL,
        .f_namemax = volume.max_name,
    };
    return {};
}

Result<void> volume_of(int descriptor, VolumeStatus& status) {
    OpenFile* file = TRY(file_of(descriptor));
    return file->handle.is_open() ? describe_volume(file->handle, status) : fail(ENOSYS);
}

Result<void> volume_at(const char* path, VolumeStatus& status) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    fs::Handle handle = TRY(location.open(protocol::right_attributes)).handle;
    return describe_volume(handle, status);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

// Flat, so that published attributes go from their page to `status` through registers.
[[gnu::flatten]] int fstat(int descriptor, FileStatus* status) {
    const OpenFile* file = find_file(descriptor);
    if (fs::Attributes shown; file != nullptr && file->handle.published(shown)) [[likely]] {
        describe(shown, *status);
        return 0;
    }
    return to_c(status_of(descriptor, *status));
}
int stat(const char* path, FileStatus* status) {
    return to_c(status_at(AT_FDCWD, path, *status));
}
int lstat(const char* path, FileStatus* status) {
    return stat(path, status);
}

int fstatat(int at, const char* path, FileStatus* status, int /*flags*/) {
    return to_c(status_at(at, path, *status));
}

int access(const char* path, int wanted) {
    return to_c(check_access(AT_FDCWD, path, wanted));
}

int faccessat(int at, const char* path, int wanted, int /*flags*/) {
    return to_c(check_access(at, path, wanted));
}

int statvfs(const char* path, VolumeStatus* status) {
    return to_c(volume_at(path, *status));
}
int fstatvfs(int descriptor, VolumeStatus* status) {
    return to_c(volume_of(descriptor, *status));
}

mode_t umask(mode_t mask) {
    static mode_t current = 022;
    return std::exchange(current, mask & 0777);
}
}
