#include "libfs/client/posix/descriptors.h"

#include <baklava.h>
#include <unistd.h>

#include <cstdarg>

#include "libfs/client/posix/inheritance.h"
#include "libfs/client/posix/locks.h"
#include "libfs/client/posix/streams/sharing.h"

namespace posix {

std::array<OpenFile*, OPEN_MAX> descriptors;
std::array<bool, OPEN_MAX> close_on_exec;
fs::Mode transfer_mode = fs::Mode::automatic;

namespace {

// Runs before a program's own constructors, and only in programs that use descriptors.
[[gnu::constructor(101)]] void start() {
    take_inheritance();
}

Result<void> close_descriptor(int descriptor) {
    OpenFile* file = TRY(file_of(descriptor));
    descriptors[descriptor] = nullptr;
    close_on_exec[descriptor] = false;
    if (has_locks) [[unlikely]] {
        end_program_locks(*file);
    }
    return release(file);
}

Result<int> duplicate_onto(int descriptor, int copy) {
    OpenFile* file = TRY(file_of(descriptor));
    if (copy < 0 || copy >= OPEN_MAX) {
        return fail(EBADF);
    }
    if (copy == descriptor) {
        return copy;
    }
    if (descriptors[copy] != nullptr) {
        static_cast<void>(close_descriptor(copy)); // dup2 has no way to report it
    }
    return install(copy, file);
}

Result<int> control(int descriptor, int command, std::uintptr_t word) {
    const auto argument = static_cast<int>(word);
    OpenFile* file = TRY(file_of(descriptor));
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC: {
        if (argument < 0 || argument >= OPEN_MAX) {
            return fail(EINVAL);
        }
        const int copy = install(TRY(free_descriptor(argument)), file);
        close_on_exec[copy] = command == F_DUPFD_CLOEXEC;
        return copy;
    }
    case F_GETFD:
        return close_on_exec[descriptor] ? FD_CLOEXEC : 0;
    case F_SETFD:
        close_on_exec[descriptor] = (argument & FD_CLOEXEC) != 0;
        return 0;
    case F_GETFL:
        TRY(fetch_flags(*file));
        return file->flags();
    case F_SETFL:
        file->change_flags(argument);
        TRY(publish_flags(*file));
        return 0;
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        TRY(with_position(*file, 0, [] { return Result<void>(); })); // for SEEK_CUR
        TRY(control_lock(*file, command, reinterpret_cast<struct flock*>(word)));
        return 0;
    default:
        return fail(EINVAL);
    }
}

} // namespace

Result<void> release(OpenFile* file) {
    if (--file->references > 0) {
        return {};
    }
    if (file->shared() != 0) [[unlikely]] {
        end_sharing(*file);
    }
    if (has_locks) [[unlikely]] {
        forget_own_locks(*file);
    }
    const auto closed = file->tray.close(file->handle);
    OpenFile::GiveBack()(file);
    return closed;
}

} // namespace posix

using namespace posix;

extern "C" {

[[gnu::flatten]] int close(int descriptor) {
    return to_c(on_descriptor<close_descriptor>(descriptor));
}
int dup(int descriptor) {
    const task::Guard guard;
    return to_c(control(descriptor, F_DUPFD, 0));
}
int dup2(int descriptor, int copy) {
    const task::Guard guard;
    return to_c(duplicate_onto(descriptor, copy));
}
int dup3(int descriptor, int copy, int flags) {
    const task::Guard guard;
    if (copy == descriptor || (flags & ~O_CLOEXEC) != 0) {
        return set_errno(EINVAL);
    }
    const Result<int> made = duplicate_onto(descriptor, copy);
    if (made) {
        close_on_exec[copy] = flags != 0;
    }
    return to_c(made);
}

int fcntl(int descriptor, int command, ...) {
    const task::Guard guard;
    std::uintptr_t argument = 0; // an int or a pointer, either of which takes a whole register
    if (command != F_GETFD && command != F_GETFL) {
        va_list rest;
        va_start(rest, command);
        argument = va_arg(rest, std::uintptr_t);
        va_end(rest);
    }
    return to_c(control(descriptor, command, argument));
}

int baklava_set_transfer(const char* mode) {
    const auto parsed = fs::parse_mode(mode);
    if (!parsed) {
        return set_errno(EINVAL);
    }
    transfer_mode = *parsed;
    return 0;
}

// The names are string literals, so each ends in a NUL.
const char* baklava_transfer() {
    return fs::name(transfer_mode).data();
}
}
