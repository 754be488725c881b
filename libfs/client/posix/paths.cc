#include "libfs/client/posix/paths.h"

#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "libfs/common/path.h"

namespace posix {

// Never destroyed, since exit handlers may still use files.
std::string& working_directory() {
    static std::string& path = *new std::string;
    return path;
}

Result<void> Location::resolve(int at, const char* path) {
    if (path == nullptr) {
        return fail(EFAULT);
    }
    const std::string_view text = path;
    if (text.empty() || text.size() >= text_.size()) {
        return fail(text.empty() ? ENOENT : ENAMETOOLONG);
    }
    const bool absolute = text.front() == '/';
    const std::string_view plain(path + (absolute ? 1 : 0), text.size() - (absolute ? 1 : 0));
    if ((absolute || (at == AT_FDCWD && working_directory().empty())) && !plain.empty() &&
        fs::is_plain_path(plain)) {
        spelling_ = plain.data();
        length_ = plain.size();
        ending_ = Ending::name;
        return {};
    }
    return rewrite(at, text);
}

[[gnu::noinline]] Result<void> Location::rewrite(int at, std::string_view text) {
    if (text.starts_with('/')) {
        return follow(text);
    }
    if (at == AT_FDCWD) {
        TRY(append(working_directory()));
        return follow(text);
    }
    const OpenFile* start = TRY(file_of(at));
    if (start->kind() != Kind::directory) {
        return fail(ENOTDIR);
    }
    // A directory's handle follows it through renames, but can't reach what lies above it.
    if (text.contains("..") && ("/" + std::string(text) + "/").contains("/../")) {
        TRY(append(start->path));
    } else {
        start_ = start;
    }
    return follow(text);
}

Result<void> Location::append(std::string_view name) {
    if (length_ + (length_ > 0 ? 1 : 0) + name.size() >= text_.size()) {
        return fail(ENAMETOOLONG);
    }
    if (length_ > 0) {
        text_[length_++] = '/';
    }
    length_ += name.copy(&text_[length_], name.size());
    return {};
}

Result<void> Location::follow(std::string_view path) {
    const bool slashed = path.ends_with('/');
    bool unchecked = false; // the last name has yet to prove to be a directory
    while (!path.empty()) {
        const std::string_view name = fs::take_name(path);
        if (name == ".") {
            ending_ = Ending::dot;
        } else if (name == "..") {
            ending_ = Ending::dot_dot;
            if (std::exchange(unchecked, false)) {
                TRY(find());
            }
            length_ = fs::parent_path(this->path()).size();
        } else if (!name.empty()) {
            ending_ = slashed ? Ending::name_and_slash : Ending::name;
            unchecked = true;
            TRY(append(name));
        }
    }
    if (unchecked && ending_ == Ending::dot) {
        TRY(find());
    }
    return {};
}

std::string Location::path_from_root() const {
    return fs::join_paths(start_ == nullptr ? std::string_view() : start_->path, path());
}

std::optional<Kind> Location::device_in_dev() const {
    if (start_ != nullptr || ending_ != Ending::name) {
        return std::nullopt;
    }
    for (const auto& [name, kind] :
         {std::pair{"dev/null", Kind::null}, {"dev/zero", Kind::zero}, {"dev/full", Kind::full}}) {
        if (path() == name) {
            return kind;
        }
    }
    return std::nullopt;
}

Result<fs::Found> Location::find() const {
    fs::Found found = TRY(directory().lookup(path()));
    TRY(check(found.attributes));
    return found;
}

Result<fs::OpenedHandle> Location::open(fs::Rights rights) const {
    return directory().open(path(), rights, open_flags());
}

namespace {

Result<fs::Found> find(const char* path) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    return location.find();
}

Result<void> enter(const char* path) {
    fs::Found found = TRY(find(path));
    if (found.attributes.kind != protocol::kind_directory) {
        return fail(ENOTDIR);
    }
    working_directory() = std::move(found.canonical);
    return {};
}

Result<void> enter(int descriptor) {
    const OpenFile* file = TRY(file_of(descriptor));
    return file->kind() == Kind::directory ? enter(("/" + file->path).c_str()) : fail(ENOTDIR);
}

// Without a buffer, allocates one; and then a `size` of 0 sets no limit.
Result<char*> give_absolute(std::string_view path, char* buffer, std::size_t size) {
    const std::size_t needed = path.size() + 2;
    if (size == 0 ? buffer != nullptr : size < needed) {
        return fail(size == 0 ? EINVAL : ERANGE);
    }
    if (buffer == nullptr) {
        buffer = static_cast<char*>(std::malloc(std::max(size, needed)));
    }
    if (buffer == nullptr) {
        return fail(ENOMEM);
    }
    buffer[0] = '/';
    buffer[1 + path.copy(buffer + 1, path.size())] = '\0';
    return buffer;
}

Result<char*> real_path(const char* path, char* buffer) {
    return give_absolute(TRY(find(path)).canonical, buffer, buffer == nullptr ? 0 : PATH_MAX);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int chdir(const char* path) {
    return to_c(enter(path));
}
int fchdir(int descriptor) {
    return to_c(enter(descriptor));
}

char* getcwd(char* buffer, size_t size) {
    return to_c(give_absolute(working_directory(), buffer, size));
}

char* realpath(const char* path, char* buffer) {
    return to_c(real_path(path, buffer));
}
}
