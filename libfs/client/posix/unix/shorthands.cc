// Calls that are a few lines on top of others. Weak, since a program may bring its own of one, and
// use the library's of the next.
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/uio.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <span>

#include "libfs/client/posix/errors.h"

namespace {

// Stops at the first piece that falls short. An error after some bytes shows at the next call.
template <typename Transfer>
ssize_t each_piece(int descriptor, const iovec* pieces, int count, off_t offset, Transfer move) {
    if (count < 0 || offset < 0) {
        return posix::set_errno(EINVAL);
    }
    ssize_t total = 0;
    for (const iovec& piece : std::span(pieces, static_cast<std::size_t>(count))) {
        const ssize_t moved = move(descriptor, piece.iov_base, piece.iov_len, offset + total);
        if (moved < 0) {
            return total > 0 ? total : -1;
        }
        total += moved;
        if (static_cast<std::size_t>(moved) < piece.iov_len) {
            break;
        }
    }
    return total;
}

// Drops the slashes at the end, but not the root's.
char* trimmed(char* path) {
    for (char* end = std::strchr(path, '\0'); end > path + 1 && end[-1] == '/';) {
        *--end = '\0';
    }
    return path;
}

long divide_down(long value, long unit) {
    return value / unit - (value % unit < 0 ? 1 : 0);
}

} // namespace

extern "C" {

[[gnu::weak]] ssize_t preadv(int descriptor, const iovec* pieces, int count, off_t offset) {
    return each_piece(descriptor, pieces, count, offset, pread);
}

[[gnu::weak]] ssize_t pwritev(int descriptor, const iovec* pieces, int count, off_t offset) {
    return each_piece(descriptor, pieces, count, offset, pwrite);
}

// Advice may be ignored, and is.
[[gnu::weak]] int posix_fadvise(int descriptor, off_t /*offset*/, off_t length, int advice) {
    if (lseek(descriptor, 0, SEEK_CUR) < 0) {
        return errno;
    }
    return length < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE ? EINVAL : 0;
}

// newlib's gives "a/" for "a//b".
[[gnu::weak]] char* dirname(char* path) {
    char* slash = path == nullptr ? nullptr : std::strrchr(trimmed(path), '/');
    if (slash == nullptr) {
        return const_cast<char*>(".");
    }
    if (slash[1] != '\0') {
        slash[1] = '\0';
    }
    return trimmed(path);
}

[[gnu::weak]] int eaccess(const char* path, int mode) {
    return access(path, mode);
}
[[gnu::weak]] int euidaccess(const char* path, int mode) {
    return access(path, mode);
}
[[gnu::weak]] char* get_current_dir_name() {
    return getcwd(nullptr, 0);
}
[[gnu::weak]] char* canonicalize_file_name(const char* path) {
    return realpath(path, nullptr);
}
[[gnu::weak]] char* secure_getenv(const char* name) {
    return std::getenv(name);
}

[[gnu::weak]] pid_t vfork() {
    return posix::set_errno(ENOSYS);
}

// newlib's takes any name, and gives the "C" locale for it.
[[gnu::weak]] locale_t newlocale(int /*categories*/, const char* name, locale_t /*base*/) {
    if (*name != '\0' && std::strcmp(name, "C") != 0 && std::strcmp(name, "POSIX") != 0) {
        errno = ENOENT;
        return nullptr;
    }
    return duplocale(LC_GLOBAL_LOCALE);
}

[[gnu::weak]] int clearenv() {
    if (environ != nullptr) { // setenv may own the array, and then resizes it.
        *environ = nullptr;
    }
    return 0;
}

[[gnu::weak]] int versionsort(const dirent** one, const dirent** other) {
    return strverscmp((*one)->d_name, (*other)->d_name);
}

// newlib's is for its own DIR.
[[gnu::weak]] int readdir_r(DIR* directory, dirent* entry, dirent** result) {
    const int before = std::exchange(errno, 0);
    const dirent* next = readdir(directory);
    *result = nullptr;
    if (next != nullptr) { // The caller may have room only for the volume's longest name.
        const std::size_t size = offsetof(dirent, d_name) + std::strlen(next->d_name) + 1;
        *result = static_cast<dirent*>(std::memcpy(entry, next, size));
    }
    const int error = std::exchange(errno, before);
    return next != nullptr ? 0 : error;
}

// Years count from March here, so that a leap day ends one.
[[gnu::weak]] time_t timegm(tm* time) {
    constexpr long days_before_1970 = 719468;
    const long months = (time->tm_year + 1900L) * 12 + time->tm_mon - 2;
    const long year = divide_down(months, 12);
    const long leap_days = divide_down(year, 4) - divide_down(year, 100) + divide_down(year, 400);
    const long day_of_year = (153 * (months - year * 12) + 2) / 5 + time->tm_mday - 1;
    const long days = year * 365 + leap_days + day_of_year - days_before_1970;
    const time_t seconds = ((days * 24 + time->tm_hour) * 60 + time->tm_min) * 60 + time->tm_sec;
    gmtime_r(&seconds, time);
    return seconds;
}
}
