// The calls that set a file's mode, owner or times.
#include "libfs/client/posix/attributes.h"

#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include <algorithm>

namespace posix {

mode_t creation_mask = 022;

fs::Attributes attributes_of(Kind device) {
    constexpr std::uint64_t no_volume = ~std::uint64_t{0} << protocol::identity_bits;
    constexpr unsigned memory = 1U << protocol::device_minor_bits; // Linux's numbers
    constexpr unsigned console = 5U << protocol::device_minor_bits | 1;
    return {.kind = protocol::kind_character_device,
            .identity = no_volume | static_cast<unsigned char>(device),
            .known = protocol::field_mode | protocol::field_device,
            .mode = 0666,
            .device = device == Kind::null     ? memory | 3
                      : device == Kind::zero   ? memory | 5
                      : device == Kind::full   ? memory | 7
                      : device == Kind::random ? memory | 9
                                               : console};
}

Result<fs::Handle> open_again(const fs::Handle& file, fs::Rights rights) {
    const auto source = file.source();
    if (!source) {
        return fail(ESTALE);
    }
    auto other = TRY(root().open(source->path, rights, protocol::open_itself));
    if (other.attributes.identity != source->identity ||
        other.attributes.generation != source->generation) {
        return fail(ESTALE);
    }
    return std::move(other.handle);
}

Subject::Subject(int at, const char* path, int flags)
    : at_(at), is_open_(false), flags_(flags), path_(path) {
    if ((flags & AT_EMPTY_PATH) != 0 && path != nullptr && path[0] == '\0') {
        is_open_ = at != AT_FDCWD;
        path_ = ".";
    }
}

Result<void> Subject::resolve(Location& location) const {
    if ((flags_ & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) {
        return fail(EINVAL);
    }
    return location.resolve(at_, path_);
}

Result<fs::Attributes> Subject::attributes() const {
    if (is_open_) {
        OpenFile* file = TRY(file_of(at_));
        if (file->stream != nullptr) {
            return file->stream->attributes();
        }
        return file->handle.is_open() ? file->handle.attributes() : attributes_of(file->kind());
    }
    Location location;
    TRY(resolve(location));
    return attributes_at(location, flags_);
}

Result<fs::Handle*> Subject::open(fs::Rights rights) {
    if (is_open_) {
        OpenFile* file = TRY(file_of(at_));
        if (!file->handle.is_open()) {
            return nullptr;
        }
        // POSIX lets any descriptor see and change attributes, but its capability doesn't.
        if (file->kind() != Kind::file || fs::includes(file->rights(), rights) ||
            !file->handle.source()) {
            return &file->handle;
        }
        opened_ = TRY(open_again(file->handle, rights));
        return &opened_;
    }
    Location location;
    TRY(resolve(location));
    if (location.device()) {
        return nullptr;
    }
    auto opened = location.open(rights, protocol::open_itself, location.last_link(flags_));
    if (location.device()) {
        return nullptr;
    }
    opened_ = TRY(std::move(opened)).handle;
    return &opened_;
}

namespace {

constexpr std::int64_t second = 1'000'000'000;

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
    constexpr std::int64_t reach = INT64_MAX / second - 1;
    const auto wire = std::clamp<std::int64_t>(time.tv_sec, -reach, reach) * second + time.tv_nsec;
    return wire == protocol::time_keep || wire == protocol::time_now ? 0 : wire;
}

Result<void> set_times(Subject subject, const timespec* times) {
    const std::int64_t accessed = TRY(wire_time(times, 0));
    const std::int64_t modified = TRY(wire_time(times, 1));
    const fs::Handle* file = TRY(subject.open(change_rights));
    return file != nullptr ? file->set_times(accessed, modified) : fs::Result<void>();
}

Result<void> set_coarse_times(Subject subject, const timeval* times) {
    std::array<timespec, 2> exact{};
    for (std::size_t index = 0; times != nullptr && index < exact.size(); ++index) {
        if (times[index].tv_usec < 0 || times[index].tv_usec >= second / 1000) {
            return fail(EINVAL);
        }
        exact[index] = {times[index].tv_sec, times[index].tv_usec * 1000};
    }
    return set_times(std::move(subject), times == nullptr ? nullptr : exact.data());
}

Result<void> set_fields(const fs::Handle* file, std::uint64_t mask, const fs::Attributes& values) {
    if (file == nullptr) {
        return fail(EPERM);
    }
    const auto set = file->ask(fs::call::SetAttributes{.mask = mask, .values = values});
    if (set) {
        return {};
    }
    return set.error() == fs::Error::not_supported ? fail(EPERM)
                                                   : Result<void>(fs::fail(set.error()));
}

// A volume without modes stores only whether a file is read-only, and any other change fails.
// Asking it for the mode that a thing has needs no right.
Result<void> set_mode(Subject subject, mode_t mode) {
    mode &= ALLPERMS;
    const fs::Attributes old = TRY(subject.attributes());
    if (old.kind == protocol::kind_symbolic_link) {
        return fail(ENOTSUP);
    }
    const bool is_stored = (old.known & protocol::field_mode) != 0;
    if (!is_stored && (mode_of(old) & ALLPERMS) == mode) {
        return {};
    }
    if (!is_stored && old.kind != protocol::kind_file) {
        return fail(EPERM);
    }
    const fs::Handle* file = TRY(subject.open(change_rights));
    if (!is_stored && mode != mode_of_file((mode & S_IWUSR) == 0)) {
        return fail(EPERM);
    }
    return set_fields(file, protocol::field_mode, {.mode = mode});
}

Result<void> set_owner(Subject subject, uid_t owner, gid_t group) {
    const std::uint64_t mask = (owner != static_cast<uid_t>(-1) ? protocol::field_owner : 0) |
                               (group != static_cast<gid_t>(-1) ? protocol::field_group : 0);
    const fs::Attributes old = TRY(subject.attributes());
    if ((old.known & protocol::field_owner) == 0) {
        const bool stays = ((mask & protocol::field_owner) == 0 || owner == 0) &&
                           ((mask & protocol::field_group) == 0 || group == 0);
        return stays ? Result<void>() : fail(EPERM);
    }
    return set_fields(TRY(subject.open(change_rights)), mask, {.owner = owner, .group = group});
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

mode_t umask(mode_t mask) {
    const task::Guard guard;
    return std::exchange(creation_mask, mask & ACCESSPERMS);
}

int fchmodat(int at, const char* path, mode_t mode, int flags) {
    const task::Guard guard;
    return to_c(set_mode({at, path, flags}, mode));
}
int chmod(const char* path, mode_t mode) {
    return fchmodat(AT_FDCWD, path, mode, 0);
}
int lchmod(const char* path, mode_t mode) {
    return fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
}
int fchmod(int descriptor, mode_t mode) {
    const task::Guard guard;
    return to_c(set_mode(Subject(descriptor), mode));
}

int fchownat(int at, const char* path, uid_t owner, gid_t group, int flags) {
    const task::Guard guard;
    return to_c(set_owner({at, path, flags}, owner, group));
}
int chown(const char* path, uid_t owner, gid_t group) {
    return fchownat(AT_FDCWD, path, owner, group, 0);
}
int lchown(const char* path, uid_t owner, gid_t group) {
    return fchownat(AT_FDCWD, path, owner, group, AT_SYMLINK_NOFOLLOW);
}
int fchown(int descriptor, uid_t owner, gid_t group) {
    const task::Guard guard;
    return to_c(set_owner(Subject(descriptor), owner, group));
}

int utimensat(int at, const char* path, const timespec* times, int flags) {
    const task::Guard guard;
    return to_c(set_times({at, path, flags}, times));
}
int futimens(int descriptor, const timespec* times) {
    const task::Guard guard;
    return to_c(set_times(Subject(descriptor), times));
}
int utimes(const char* path, const timeval times[2]) {
    const task::Guard guard;
    return to_c(set_coarse_times({AT_FDCWD, path, 0}, times));
}
int lutimes(const char* path, const timeval* times) {
    const task::Guard guard;
    return to_c(set_coarse_times({AT_FDCWD, path, AT_SYMLINK_NOFOLLOW}, times));
}
int futimes(int descriptor, const timeval* times) {
    const task::Guard guard;
    return to_c(set_coarse_times(Subject(descriptor), times));
}

int utime(const char* path, const utimbuf* times) {
    if (times == nullptr) {
        return utimensat(AT_FDCWD, path, nullptr, 0);
    }
    const std::array exact{timespec{times->actime, 0}, timespec{times->modtime, 0}};
    return utimensat(AT_FDCWD, path, exact.data(), 0);
}
}
