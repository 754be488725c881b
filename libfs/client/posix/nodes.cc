// The calls that make and read links and special files.
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "libfs/client/posix/attributes.h"

namespace posix {
namespace {

// As on Linux, what is wrong with a new name comes before any other reason to refuse it.
Result<void> refuse_name(Location& location, int otherwise) {
    if (!location.ends_in_name() || location.device()) {
        return fail(EEXIST);
    }
    const fs::Attributes there = TRY(location.run(
        [](const fs::Handle& directory, std::string_view path) { return directory.status(path); }));
    return fail(there.kind != protocol::kind_absent ? EEXIST : otherwise);
}

Result<void> resolve_new(Location& location, int at, const char* path) {
    TRY(location.resolve(at, path));
    const bool is_plain = location.ending() == Location::Ending::name && !location.device();
    return is_plain ? Result<void>() : refuse_name(location, ENOENT);
}

Result<void> make_node(int at, const char* path, const fs::call::MakeNode& node) {
    Location location;
    TRY(resolve_new(location, at, path));
    const auto made = location.run([&](const fs::Handle& directory, std::string_view name) {
        return directory.ask(name, node);
    });
    if (!made && made.error() == fs::Error::not_permitted) {
        return refuse_name(location, EPERM);
    }
    TRY(made);
    return {};
}

Result<void> make_link(const char* target, int at, const char* path) {
    if (target == nullptr) {
        return fail(EFAULT);
    }
    const std::string_view text = target;
    if (text.empty() || text.size() >= protocol::max_path) {
        return fail(text.empty() ? ENOENT : ENAMETOOLONG);
    }
    return make_node(at, path, {.kind = protocol::kind_symbolic_link, .target = text});
}

Result<void> make_special(int at, const char* path, mode_t mode, dev_t device) {
    if ((mode & S_IFMT) == 0 || S_ISREG(mode)) {
        Location location;
        TRY(resolve_new(location, at, path));
        const int file = openat(at, path, O_WRONLY | O_CREAT | O_EXCL, mode);
        return file >= 0 && close(file) == 0 ? Result<void>() : fail(errno);
    }
    const auto kind =
        static_cast<std::uint64_t>(std::ranges::find(types, mode & S_IFMT) - types.begin());
    if (kind < protocol::kind_fifo || kind == types.size()) {
        return fail(S_ISDIR(mode) ? EPERM : EINVAL);
    }
    constexpr unsigned minor_bits = protocol::device_minor_bits;
    if (major(device) >> (32 - minor_bits) != 0 || minor(device) >> minor_bits != 0) {
        return fail(EINVAL);
    }
    const bool is_device = S_ISCHR(mode) || S_ISBLK(mode);
    return make_node(at, path,
                     {.kind = kind,
                      .device = is_device ? major(device) << minor_bits | minor(device) : 0,
                      .made = creation(mode)});
}

Result<std::size_t> read_link(int at, const char* path, char* buffer, std::size_t size) {
    if (size == 0) {
        return fail(EINVAL);
    }
    Location location;
    TRY(location.resolve(at, path));
    if (location.ending() != Location::Ending::name || location.device()) {
        TRY(attributes_at(location, 0));
        return fail(EINVAL);
    }
    const auto read_last = [](const fs::Handle& directory, std::string_view name) {
        auto link = directory.ask(name, fs::call::ReadLink{});
        if (link && link->names_after != 0) {
            link = fs::fail(fs::Error::meets_link);
        }
        return link;
    };
    const auto link = location.run(read_last);
    if (!link && link.error() == fs::Error::invalid_argument) { // which a volume without links says
        TRY(location.status(LastLink::keep));
    }
    return TRY(link).target.copy(buffer, size);
}

Result<void> make_hard_link(int at, const char* path, int new_at, const char* new_path, int flags) {
    if ((flags & ~AT_SYMLINK_FOLLOW) != 0) {
        return fail(EINVAL);
    }
    Location from;
    Location to;
    TRY(from.resolve(at, path));
    const auto kind = TRY(attributes_at(from, flags == 0 ? AT_SYMLINK_NOFOLLOW : 0)).kind;
    TRY(resolve_new(to, new_at, new_path));
    if (from.device() || kind == protocol::kind_directory) {
        return refuse_name(to, from.device() ? EXDEV : EPERM);
    }
    const auto link = [&](const fs::Handle& directory, std::string_view name) {
        return directory.ask(name, to.directory(), to.path(), fs::call::Link{});
    };
    const auto linked = from.run(link, &to);
    if (!linked && linked.error() == fs::Error::not_permitted) {
        return refuse_name(to, EPERM);
    }
    TRY(linked);
    return {};
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int symlinkat(const char* target, int at, const char* path) {
    const task::Guard guard;
    return to_c(make_link(target, at, path));
}
int symlink(const char* target, const char* path) {
    return symlinkat(target, AT_FDCWD, path);
}

ssize_t readlinkat(int at, const char* path, char* buffer, size_t size) {
    const task::Guard guard;
    return to_c(read_link(at, path, buffer, size));
}
ssize_t readlink(const char* path, char* buffer, size_t size) {
    return readlinkat(AT_FDCWD, path, buffer, size);
}

int linkat(int at, const char* path, int new_at, const char* new_path, int flags) {
    const task::Guard guard;
    return to_c(make_hard_link(at, path, new_at, new_path, flags));
}
int link(const char* path, const char* new_path) {
    return linkat(AT_FDCWD, path, AT_FDCWD, new_path, 0);
}

int mknodat(int at, const char* path, mode_t mode, dev_t device) {
    const task::Guard guard;
    return to_c(make_special(at, path, mode, device));
}
int mknod(const char* path, mode_t mode, dev_t device) {
    return mknodat(AT_FDCWD, path, mode, device);
}
int mkfifoat(int at, const char* path, mode_t mode) {
    return mknodat(at, path, mode | S_IFIFO, 0);
}
int mkfifo(const char* path, mode_t mode) {
    return mkfifoat(AT_FDCWD, path, mode);
}
}
