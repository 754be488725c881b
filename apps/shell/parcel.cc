#include "apps/shell/parcel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <set>

#include "apps/shell/invocation.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

struct Item {
    mode_t mode;
    timespec modified;
    std::string path;
    std::string_view contents;
};

std::int64_t take_number(std::string_view& text) {
    std::int64_t number = 0;
    text = {std::from_chars(text.begin(), text.end(), number).ptr + 1, text.end()};
    return number;
}

Item take_item(std::string_view& parcel) {
    Item item{.mode = static_cast<mode_t>(take_number(parcel)),
              .modified = {take_number(parcel), take_number(parcel)}};
    const auto size = static_cast<std::size_t>(take_number(parcel));
    item.path = parcel.substr(0, parcel.find('\0'));
    item.contents = parcel.substr(item.path.size() + 1, size);
    parcel.remove_prefix(item.path.size() + 1 + size);
    return item;
}

OrErrno<void> set_time(const Item& item) {
    const std::array times{item.modified, item.modified};
    return checked(utimensat(AT_FDCWD, item.path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
}

// A file that is there stays until its successor is whole and durable.
OrErrno<void> write_file(const Item& item, bool replaces) {
    const std::string path = replaces ? free_path_beside(item.path, ".put-partial") : item.path;
    Descriptor file =
        TRY(Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL, item.mode & ACCESSPERMS));
    const auto fill = [&]() -> OrErrno<void> {
        TRY(write_all(file.number(), item.contents));
        TRY(checked(replaces ? fsync(file.number()) : 0));
        TRY(file.close());
        return checked(replaces ? std::rename(path.c_str(), item.path.c_str()) : 0);
    };
    const auto filled = fill();
    if (!filled) {
        unlink(path.c_str());
    }
    return filled;
}

class Unpacker {
public:
    bool run(std::string_view parcel) {
        // One message is enough for a directory that can't be made, or a volume that takes nothing.
        for (std::string skipped = "/"; parcel.front() != '\0' && !is_hopeless_;) {
            const Item item = take_item(parcel);
            if (!item.path.starts_with(skipped) && !store(item) && S_ISDIR(item.mode)) {
                skipped = item.path + "/";
            }
        }
        for (const Item& item : new_directories_) {
            check(item, set_time(item));
        }
        return call_.finish() == 0;
    }

private:
    bool check(const Item& item, const OrErrno<void>& result) {
        const int error = result ? 0 : result.error();
        is_hopeless_ = error == ENOSPC || error == EROFS;
        if (S_ISLNK(item.mode) && (error == EPERM || error == ENOTSUP)) {
            return call_.fail(quoted_if_needed(item.path) +
                              ": the volume can't store a symbolic link");
        }
        if (error == EINVAL || error == EILSEQ) {
            return call_.fail(quoted_if_needed(item.path) + ": the volume can't store this name");
        }
        return call_.check(result, item.path);
    }

    bool store(const Item& item) {
        const char* path = item.path.c_str();
        const auto old = S_ISDIR(item.mode) ? status_of(item.path) : own_status_of(item.path);
        if (old && is_directory(*old)) {
            return S_ISDIR(item.mode) || check(item, std::unexpected(EISDIR));
        }
        if (S_ISDIR(item.mode)) {
            const bool made = check(item, checked(mkdir(path, item.mode & ACCESSPERMS)));
            if (made) {
                new_directories_.push_back(item);
            }
            return made;
        }
        if (old && stored_.contains(identity_of(*old))) {
            return call_.fail(quoted_if_needed(item.path) +
                              ": the volume can't tell its name from that of another source");
        }
        const std::string target(S_ISLNK(item.mode) ? item.contents : "");
        const auto link = [&](const char* at) { return symlink(target.c_str(), at); };
        if (!check(item, S_ISLNK(item.mode) ? make_or_replace(item.path, link)
                                            : write_file(item, old.has_value()))) {
            return false;
        }
        if (const auto made = own_status_of(item.path)) {
            stored_.insert(identity_of(*made));
        }
        return check(item, set_time(item));
    }

    Invocation call_{{"--put"}};
    std::set<Identity> stored_;
    std::vector<Item> new_directories_;
    bool is_hopeless_ = false;
};

} // namespace

bool unpack(std::string_view parcel) {
    return Unpacker().run(parcel);
}

} // namespace shell
