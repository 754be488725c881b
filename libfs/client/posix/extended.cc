// Extended attributes.
#include <sys/xattr.h>

#include "libfs/client/posix/attributes.h"

static_assert(XATTR_CREATE == protocol::extended_create &&
              XATTR_REPLACE == protocol::extended_replace);

namespace posix {
namespace {

Result<std::string_view> checked_name(const char* name) {
    if (name == nullptr) {
        return fail(EFAULT);
    }
    const std::string_view text = name;
    if (text.empty() || text.size() > protocol::max_extended_name) {
        return fail(ERANGE);
    }
    return text;
}

template <typename Call>
Result<Call> ask(Subject& subject, fs::Rights rights, Call call) {
    const fs::Handle* file = TRY(subject.open(rights));
    if (file == nullptr) {
        return fail(ENOTSUP);
    }
    return file->ask(std::move(call));
}

// A `size` of 0 asks only how much room the answer needs.
Result<std::size_t> hand_out(fs::ConstBytes answer, void* buffer, std::size_t size) {
    if (size != 0 && answer.size() > size) {
        return fail(ERANGE);
    }
    if (size != 0 && !answer.empty()) {
        std::memcpy(buffer, answer.data(), answer.size());
    }
    return answer.size();
}

Result<std::size_t> get(Subject subject, const char* name, void* value, std::size_t size) {
    const fs::call::GetExtended call{.name = TRY(checked_name(name))};
    const auto answer = TRY(ask(subject, fs::read_rights, call));
    return hand_out(std::as_bytes(std::span(answer.value)), value, size);
}

// A volume that stores none has an empty list. A layer's refusal to show them is not that, or a
// copy would lose them unawares.
Result<std::size_t> list(Subject subject, char* names, std::size_t size) {
    const fs::Handle* file = TRY(subject.open(fs::read_rights));
    if (file == nullptr) {
        return 0;
    }
    const auto answer = file->ask(fs::call::ListExtended{});
    if (!answer && answer.error() == fs::Error::not_supported &&
        (TRY(file->ask(fs::call::Features{})).flags & protocol::volume_has_extended_attributes) ==
            0) {
        return 0;
    }
    const auto listed = TRY(answer).names;
    return hand_out(std::as_bytes(std::span(listed)), names, size);
}

Result<void> set(Subject subject, const char* name, const void* value, std::size_t size,
                 int flags) {
    if ((flags & ~(XATTR_CREATE | XATTR_REPLACE)) != 0) {
        return fail(EINVAL);
    }
    const fs::call::SetExtended call{.flags = static_cast<std::uint64_t>(flags),
                                     .value = {static_cast<const std::byte*>(value), size},
                                     .name = TRY(checked_name(name))};
    if (size > protocol::max_extended_value) {
        return fail(E2BIG);
    }
    TRY(ask(subject, change_rights, call));
    return {};
}

Result<void> erase(Subject subject, const char* name) {
    const fs::call::RemoveExtended call{.name = TRY(checked_name(name))};
    TRY(ask(subject, change_rights, call));
    return {};
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

ssize_t getxattr(const char* path, const char* name, void* value, size_t size) {
    const task::Guard guard;
    return to_c(get({AT_FDCWD, path, 0}, name, value, size));
}
ssize_t lgetxattr(const char* path, const char* name, void* value, size_t size) {
    const task::Guard guard;
    return to_c(get({AT_FDCWD, path, AT_SYMLINK_NOFOLLOW}, name, value, size));
}
ssize_t fgetxattr(int descriptor, const char* name, void* value, size_t size) {
    const task::Guard guard;
    return to_c(get(Subject(descriptor), name, value, size));
}

ssize_t listxattr(const char* path, char* names, size_t size) {
    const task::Guard guard;
    return to_c(list({AT_FDCWD, path, 0}, names, size));
}
ssize_t llistxattr(const char* path, char* names, size_t size) {
    const task::Guard guard;
    return to_c(list({AT_FDCWD, path, AT_SYMLINK_NOFOLLOW}, names, size));
}
ssize_t flistxattr(int descriptor, char* names, size_t size) {
    const task::Guard guard;
    return to_c(list(Subject(descriptor), names, size));
}

int setxattr(const char* path, const char* name, const void* value, size_t size, int flags) {
    const task::Guard guard;
    return to_c(set({AT_FDCWD, path, 0}, name, value, size, flags));
}
int lsetxattr(const char* path, const char* name, const void* value, size_t size, int flags) {
    const task::Guard guard;
    return to_c(set({AT_FDCWD, path, AT_SYMLINK_NOFOLLOW}, name, value, size, flags));
}
int fsetxattr(int descriptor, const char* name, const void* value, size_t size, int flags) {
    const task::Guard guard;
    return to_c(set(Subject(descriptor), name, value, size, flags));
}

int removexattr(const char* path, const char* name) {
    const task::Guard guard;
    return to_c(erase({AT_FDCWD, path, 0}, name));
}
int lremovexattr(const char* path, const char* name) {
    const task::Guard guard;
    return to_c(erase({AT_FDCWD, path, AT_SYMLINK_NOFOLLOW}, name));
}
int fremovexattr(int descriptor, const char* name) {
    const task::Guard guard;
    return to_c(erase(Subject(descriptor), name));
}
}
