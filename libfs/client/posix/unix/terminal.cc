// The console gives a line at a time, with echo, and nothing about that can be set.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdarg>
#include <cstring>

#include "libfs/client/posix/descriptors.h"

using posix::set_errno;

namespace {

termios settings() {
    termios fixed{.c_iflag = ICRNL | IUTF8,
                  .c_oflag = OPOST | ONLCR,
                  .c_cflag = CS8 | CREAD | CLOCAL,
                  .c_lflag = ICANON | ECHO | ECHOE | ECHOK | ISIG,
                  .c_ispeed = B115200,
                  .c_ospeed = B115200};
    fixed.c_cc[VINTR] = 0x03;
    fixed.c_cc[VEOF] = 0x04;
    fixed.c_cc[VKILL] = 0x15;
    fixed.c_cc[VERASE] = 0x7f;
    return fixed;
}

int count_unread(int descriptor, int* count) {
    const task::Guard guard;
    if (const auto* file = posix::find_file(descriptor); file != nullptr && file->stream) {
        const auto readiness = file->stream->watch();
        *count = readiness ? static_cast<int>(readiness->unread) : 0;
        return readiness ? 0 : set_errno(readiness.error());
    }
    struct stat status{};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return set_errno(ENOTTY);
    }
    const off_t unread = status.st_size - lseek(descriptor, 0, SEEK_CUR);
    *count = static_cast<int>(std::clamp<off_t>(unread, 0, INT_MAX));
    return 0;
}

} // namespace

extern "C" {

int tcgetattr(int descriptor, termios* result) {
    if (isatty(descriptor) == 0) {
        return -1;
    }
    *result = settings();
    return 0;
}

int tcsetattr(int descriptor, int /*when*/, const termios* wanted) {
    const termios fixed = settings();
    if (isatty(descriptor) == 0) {
        return -1;
    }
    return std::memcmp(wanted, &fixed, sizeof fixed) == 0 ? 0 : set_errno(ENOSYS);
}

speed_t cfgetispeed(const termios* terminal) {
    return terminal->c_ispeed;
}
speed_t cfgetospeed(const termios* terminal) {
    return terminal->c_ospeed;
}

// No path leads to the console. newlib's would search /dev.
int ttyname_r(int descriptor, char* /*name*/, size_t /*size*/) {
    return isatty(descriptor) != 0 ? ENODEV : errno;
}

char* ttyname(int descriptor) {
    set_errno(ttyname_r(descriptor, nullptr, 0));
    return nullptr;
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    int* argument = va_arg(rest, int*);
    va_end(rest);
    const int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0) {
        return -1;
    }
    switch (request) {
    case FIOCLEX:
    case FIONCLEX:
        return fcntl(descriptor, F_SETFD, request == FIOCLEX ? FD_CLOEXEC : 0);
    case FIONBIO:
        return fcntl(descriptor, F_SETFL,
                     *argument != 0 ? flags | O_NONBLOCK : flags & ~O_NONBLOCK);
    case FIONREAD:
        return count_unread(descriptor, argument);
    default:
        return set_errno(ENOTTY);
    }
}
}
