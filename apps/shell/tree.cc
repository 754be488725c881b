#include "apps/shell/tree.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "apps/shell/interruption.h"

namespace shell {
namespace {

// A tree can be deeper than there are descriptors. Below this depth a directory is closed while the
// walk is beneath it, and must prove to be the same when it is opened again.
constexpr unsigned deepest_kept_open = 32;

} // namespace

Entry::Entry(Directory& parent, const Name& name)
    : parent_(&parent), path_(join(parent.path_, name.text)), name_(name.text) {}

OrErrno<int> Entry::directory() const {
    if (interruption::is_due()) {
        return std::unexpected(EINTR);
    }
    return parent_ == nullptr ? AT_FDCWD : parent_->descriptor();
}

OrErrno<FileStatus> Entry::status(bool follows) const {
    FileStatus found{};
    TRY(apply([&](int at, const char* name) {
        return fstatat(at, name, &found, follows ? 0 : AT_SYMLINK_NOFOLLOW);
    }));
    return found;
}

OrErrno<Descriptor> Entry::open(int flags, bool follows) const {
    return Descriptor(static_cast<int>(TRY(apply([&](int at, const char* name) {
        return openat(at, name, flags | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    }))));
}

OrErrno<std::string> Entry::target() const {
    std::array<char, PATH_MAX> text;
    const long size = TRY(apply(
        [&](int at, const char* name) { return readlinkat(at, name, text.data(), text.size()); }));
    return std::string(text.data(), size);
}

OrErrno<Directory> Directory::read(const Entry& entry, bool follows) {
    if (entry.path().size() >= PATH_MAX) {
        return std::unexpected(ENAMETOOLONG);
    }
    Directory directory;
    directory.path_ = entry.path();
    directory.open_ = TRY(entry.open(O_RDONLY | O_DIRECTORY, follows));
    directory.names = TRY(read_directory(directory.open_, &directory.late_error));
    if (Directory* parent = entry.parent_) {
        directory.depth_ = parent->depth_ + 1;
        if (parent->depth_ > deepest_kept_open) {
            parent->status_ = TRY(status_of(parent->open_.number()));
            parent->open_ = Descriptor();
        }
    }
    return directory;
}

OrErrno<int> Directory::descriptor() {
    if (open_.number() < 0) {
        Descriptor again = TRY(Descriptor::open(path_, O_RDONLY | O_DIRECTORY));
        if (!same_file(TRY(status_of(again.number())), status_)) {
            return std::unexpected(ESTALE);
        }
        open_ = std::move(again);
    }
    return open_.number();
}

} // namespace shell
