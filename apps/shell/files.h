// POSIX calls in the shape that commands want: results that carry errno, and owned resources.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <expected>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shell {

template <typename T>
using OrErrno = std::expected<T, int>;

using FileStatus = struct stat;

class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() { static_cast<void>(close()); }

    static OrErrno<Descriptor> open(const std::string& path, int flags, mode_t mode = 0666);

    [[nodiscard]] int number() const { return number_; }

    // Whoever wrote to the file calls this, since it may be the first to hear of a lost write.
    [[nodiscard]] OrErrno<void> close();

private:
    int number_;
};

struct Name {
    std::string text;
    mode_t type; // its S_IFMT bits

    [[nodiscard]] bool is_directory() const { return S_ISDIR(type); }
};
using Names = std::vector<Name>;

// For a call that gives -1 and sets errno.
[[nodiscard]] inline OrErrno<void> checked(long result) {
    return result < 0 ? OrErrno<void>(std::unexpected(errno)) : OrErrno<void>();
}

[[nodiscard]] OrErrno<FileStatus> status_of(const std::string& path);
[[nodiscard]] OrErrno<FileStatus> own_status_of(const std::string& path); // of a link itself
[[nodiscard]] OrErrno<FileStatus> status_of(int descriptor);
[[nodiscard]] OrErrno<void> write_all(int descriptor, std::string_view bytes);
[[nodiscard]] OrErrno<std::string> real_path(const std::string& path);
[[nodiscard]] OrErrno<std::string> working_directory();

// An empty result is the end of the file.
[[nodiscard]] OrErrno<std::string_view> read_some(int descriptor, std::span<char> buffer);

// In the directory's own order, without "." and "..". A damaged directory may give some names and
// then fail, which is an error unless the caller takes it in `late_error`.
[[nodiscard]] OrErrno<Names> read_directory(const std::string& path, int* late_error = nullptr);
[[nodiscard]] OrErrno<Names> read_directory(const Descriptor& open, int* late_error);

// Whether `name`, found at `path`, is a directory or a link to one.
[[nodiscard]] bool leads_to_directory(const std::string& path, const Name& name);

// A path in the directory of `path` at which nothing is.
[[nodiscard]] std::string free_path_beside(const std::string& path, std::string_view name);

// Calls `make(path)` for a link or a special file. What is at `path` goes only once that exists.
template <typename Make>
[[nodiscard]] OrErrno<void> make_or_replace(const std::string& path, Make make) {
    if (const auto made = checked(make(path.c_str())); made || made.error() != EEXIST) {
        return made;
    }
    const std::string spare = free_path_beside(path, ".new");
    if (const auto made = checked(make(spare.c_str())); !made) {
        return made;
    }
    const auto renamed = checked(std::rename(spare.c_str(), path.c_str()));
    std::remove(spare.c_str()); // it stays also if both names were one file's
    return renamed;
}

// Page-aligned, so that a transfer by mapping needs no bounce page.
std::span<char> copy_buffer();

inline bool is_directory(const FileStatus& status) {
    return S_ISDIR(status.st_mode);
}

inline bool is_link(const FileStatus& status) {
    return S_ISLNK(status.st_mode);
}

inline bool is_device(const FileStatus& status) {
    return S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
}

inline bool has_one_name(const FileStatus& status) {
    return is_directory(status) || status.st_nlink <= 1;
}

using Identity = std::pair<dev_t, ino_t>;

inline Identity identity_of(const FileStatus& status) {
    return {status.st_dev, status.st_ino};
}

inline bool same_file(const FileStatus& one, const FileStatus& other) {
    return identity_of(one) == identity_of(other);
}

std::string join(std::string_view directory, std::string_view name);

// As basename(1) and dirname(1).
std::string last_name(std::string_view path);
std::string parent_of(std::string_view path);

} // namespace shell
