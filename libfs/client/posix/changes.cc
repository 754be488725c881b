// The calls that set a file's size, times or mode, or make it durable.
#include <baklava.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include <algorithm>

#include "libfs/client/posix/paths.h"

namespace posix {
namespace {

constexpr std::int64_t second = 1'000'000'000;
constexpr fs::Rights change_rights = protocol::right_change | protocol::right_attributes;

// POSIX changes times and modes through a descriptor that can only read, whose capability can't.
// The servers then judge an open of the same file with the right to.
template <typename Change>
Result<void> change_open_file(int descriptor, Change change) {
    OpenFile* file = TRY(file_of(descriptor));
    const auto source = file->handle.source();
    if (file->kind() != Kind::file || file->writable() || !source) {
        return change(file->handle);
    }
    const fs::Attributes own = TRY(file->handle.attributes());
    auto other = TRY(root().open(source->path, change_rights));
    if (other.attributes.identity != own.identity ||
        other.attributes.generation != own.generation) {
        return fail(ESTALE);
    }
    TRY(change(other.handle));
    return other.handle.close();
}

Result<void> resize(int descriptor, off_t size) {
    OpenFile* file = TRY(file_of(descriptor));
    if (size < 0 || file->kind() != Kind::file || !file->writable()) {
        return fail(EINVAL);
    }
    return file->handle.resize(size);
}

Result<void> resize(const char* path, off_t size) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    if (size < 0 || location.device()) {
        return fail(EINVAL);
    }
    fs::Handle handle = TRY(location.open(fs::write_rights)).handle;
    TRY(handle.resize(size));
    return handle.close();
}

Result<std::int64_t> wire_time(const timespec* times, int index) {
    if (times == nullptr || times[index].tv_nsec == UTIME_NOW) {
        return protocol::time_now;
    }
    const timespec& time = times[index];
    if (time.tv_nsec == UTIME_OMIT) {
        return protocol::time_keep;
    }
    if (time.tv_nsec < 0 || time.tv_nsec >= second) {
        return fail(EINVAL);
    }
    // Negative values have other meanings on the wire.
    return std::clamp<std::int64_t>(time.tv_sec, 0, INT64_MAX / second - 1) * second + time.tv_nsec;
}

Result<void> set_times(const fs::Handle& handle, const timespec* times) {
    const std::int64_t accessed = TRY(wire_time(times, 0));
    const std::int64_t modified = TRY(wire_time(times, 1));
    return handle.is_open() ? handle.set_times(accessed, modified) : fs::Result<void>();
}

Result<void> set_times(int descriptor, const timespec* times) {
    return change_open_file(descriptor,
                            [&](const fs::Handle& handle) { return set_times(handle, times); });
}

Result<void> set_times_at(int at, const char* path, const timespec* times) {
    Location location;
    TRY(location.resolve(at, path));
    fs::Handle handle;
    if (!location.device()) {
        handle = TRY(location.open(change_rights)).handle;
    }
    TRY(set_times(handle, times));
    return handle.close();
}

// Of a mode, only whether a file is read-only can be stored. Asking for any other change fails.
Result<void> set_mode(const fs::Handle& file, mode_t mode) {
    const bool read_only = (mode & S_IWUSR) == 0;
    if ((mode & 07777) != mode_of_file(read_only)) {
        return fail(EPERM);
    }
    const auto set = file.ask(fs::call::SetAttributes{protocol::field_mode, {.mode = mode}});
    if (set) {
        return {};
    }
    return set.error() == fs::Error::not_supported ? fail(EPERM)
                                                   : Result<void>(fs::fail(set.error()));
}

Result<void> set_mode(int descriptor, mode_t mode) {
    return change_open_file(descriptor,
                            [&](const fs::Handle& handle) { return set_mode(handle, mode); });
}

Result<void> set_mode(const char* path, mode_t mode) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    fs::Handle handle = TRY(location.open(change_rights)).handle;
    TRY(set_mode(handle, mode));
    return handle.close();
}

// Asking for the mode that a thing has needs no right, and succeeds whatever it is.
template <typename File>
int change_mode(File file, const struct stat& status, mode_t mode) {
    if (((status.st_mode ^ mode) & 07777) == 0) {
        return 0;
    }
    return S_ISREG(status.st_mode) ? to_c(set_mode(file, mode)) : set_errno(EPERM);
}

Result<void> flush(const fs::Handle& handle) {
    const auto written = write_maps_back != nullptr ? write_maps_back() : fs::Result<void>();
    TRY(handle.flush());
    return written;
}

Result<void> flush(int descriptor) {
    const OpenFile* file = TRY(file_of(descriptor));
    return file->handle.is_open() ? flush(file->handle) : fail(EINVAL);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int ftruncate(int descriptor, off_t size) {
    return to_c(resize(descriptor, size));
}
int truncate(const char* path, off_t size) {
    return to_c(resize(path, size));
}

int chmod(const char* path, mode_t mode) {
    struct stat status{};
    return stat(path, &status) == 0 ? change_mode(path, status, mode) : -1;
}

int fchmod(int descriptor, mode_t mode) {
    struct stat status{};
    return fstat(descriptor, &status) == 0 ? change_mode(descriptor, status, mode) : -1;
}

int futimens(int descriptor, const timespec* times) {
    return to_c(set_times(descriptor, times));
}

int utimensat(int at, const char* path, const timespec* times, int /*flags*/) {
    return to_c(set_times_at(at, path, times));
}

int utimes(const char* path, const timeval times[2]) {
    std::array<timespec, 2> exact{};
    for (std::size_t index = 0; times != nullptr && index < exact.size(); ++index) {
        if (times[index].tv_usec < 0 || times[index].tv_usec >= second / 1000) {
            return set_errno(EINVAL);
        }
        exact[index] = {times[index].tv_sec, times[index].tv_usec * 1000};
    }
    return utimensat(AT_FDCWD, path, times == nullptr ? nullptr : exact.data(), 0);
}

int utime(const char* path, const utimbuf* times) {
    if (times == nullptr) {
        return utimensat(AT_FDCWD, path, nullptr, 0);
    }
    const std::array exact{timespec{times->actime, 0}, timespec{times->modtime, 0}};
    return utimensat(AT_FDCWD, path, exact.data(), 0);
}

int fsync(int descriptor) {
    return to_c(flush(descriptor));
}
int fdatasync(int descriptor) {
    return fsync(descriptor);
}

int baklava_sync() {
    return to_c(flush(root()));
}
int syncfs(int descriptor) {
    return file_of(descriptor) ? baklava_sync() : set_errno(EBADF);
}
void sync() {
    baklava_sync();
}
}
