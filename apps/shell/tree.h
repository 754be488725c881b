// For the commands that walk a tree. Each name is reached through a descriptor of its directory, so
// a directory that is swapped for a link meanwhile doesn't lead the walk out of the tree.
#pragma once

#include <fcntl.h>

#include "apps/shell/files.h"
#include "libfs/common/result.h"

namespace shell {

class Directory;

// An operand, or a name in a Directory, which must outlive it.
class Entry {
public:
    explicit Entry(const std::string& path) : path_(path), name_(path) {}
    Entry(Directory& parent, const Name& name);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool is_operand() const { return parent_ == nullptr; }

    // Makes `call(at, name)`, one of the -at calls.
    template <typename Call>
    [[nodiscard]] OrErrno<long> apply(Call call) const {
        const int at = TRY(directory());
        const long result = call(at, name_.c_str());
        TRY(checked(result));
        return result;
    }

    [[nodiscard]] OrErrno<FileStatus> status(bool follows = false) const;
    [[nodiscard]] OrErrno<Descriptor> open(int flags, bool follows = false) const;
    [[nodiscard]] OrErrno<std::string> target() const; // of a symbolic link

private:
    friend class Directory;

    [[nodiscard]] OrErrno<int> directory() const;

    Directory* parent_ = nullptr;
    std::string path_;
    std::string name_;
};

class Directory {
public:
    [[nodiscard]] static OrErrno<Directory> read(const Entry& entry, bool follows = false);

    Names names;
    int late_error = 0; // a damaged directory may give some names and then fail

private:
    friend class Entry;

    Directory() = default;
    [[nodiscard]] OrErrno<int> descriptor();

    std::string path_;
    unsigned depth_ = 0;
    Descriptor open_;
    FileStatus status_{}; // while it is closed
};

} // namespace shell
