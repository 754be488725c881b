#include "apps/shell/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "apps/shell/interruption.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

std::string_view without_trailing_slashes(std::string_view path) {
    while (path.size() > 1 && path.ends_with('/')) {
        path.remove_suffix(1);
    }
    return path;
}

OrErrno<std::string> adopt(char* allocated) {
    if (allocated == nullptr) {
        return std::unexpected(errno);
    }
    std::string text = allocated;
    std::free(allocated);
    return text;
}

} // namespace

OrErrno<Descriptor> Descriptor::open(const std::string& path, int flags, mode_t mode) {
    const int number = ::open(path.c_str(), flags | O_CLOEXEC, mode);
    TRY(checked(number));
    return Descriptor(number);
}

OrErrno<void> Descriptor::close() {
    return checked(number_ < 0 ? 0 : ::close(std::exchange(number_, -1)));
}

OrErrno<FileStatus> status_of(const std::string& path) {
    FileStatus status{};
    TRY(checked(stat(path.c_str(), &status)));
    return status;
}

OrErrno<FileStatus> own_status_of(const std::string& path) {
    FileStatus status{};
    TRY(checked(lstat(path.c_str(), &status)));
    return status;
}

OrErrno<FileStatus> status_of(int descriptor) {
    FileStatus status{};
    TRY(checked(fstat(descriptor, &status)));
    return status;
}

OrErrno<void> write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = write(descriptor, bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR && !interruption::is_due()) {
            continue;
        }
        if (count <= 0) {
            return std::unexpected(count < 0 ? errno : ENOSPC);
        }
        bytes.remove_prefix(static_cast<std::size_t>(count));
        if (!bytes.empty() && interruption::is_due()) {
            return std::unexpected(EINTR);
        }
    }
    return {};
}

OrErrno<std::string> real_path(const std::string& path) {
    return adopt(realpath(path.c_str(), nullptr));
}

OrErrno<std::string> working_directory() {
    return adopt(getcwd(nullptr, 0));
}

OrErrno<std::string_view> read_some(int descriptor, std::span<char> buffer) {
    while (!interruption::is_due()) {
        const ssize_t count = read(descriptor, buffer.data(), buffer.size());
        if (count >= 0 || errno != EINTR) {
            TRY(checked(count));
            return std::string_view(buffer.data(), static_cast<std::size_t>(count));
        }
    }
    return std::unexpected(EINTR);
}

OrErrno<Names> read_directory(const std::string& path, int* late_error) {
    return read_directory(TRY(Descriptor::open(path, O_RDONLY | O_DIRECTORY)), late_error);
}

OrErrno<Names> read_directory(const Descriptor& open, int* late_error) {
    if (interruption::is_due()) {
        return std::unexpected(EINTR);
    }
    const int copy = dup(open.number());
    TRY(checked(copy));
    DIR* directory = fdopendir(copy);
    if (directory == nullptr) {
        const Descriptor unused(copy);
        return std::unexpected(errno);
    }
    Names names;
    errno = 0;
    while (const dirent* entry = readdir(directory)) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") {
            names.push_back({std::string(name), static_cast<mode_t>(DTTOIF(entry->d_type))});
        }
        errno = 0;
    }
    const int error = errno;
    closedir(directory);
    if (late_error != nullptr) {
        *late_error = error;
    } else if (error != 0) {
        return std::unexpected(error);
    }
    return names;
}

bool leads_to_directory(const std::string& path, const Name& name) {
    return name.is_directory() || (S_ISLNK(name.type) && status_of(path + "/"));
}

std::string free_path_beside(const std::string& path, std::string_view name) {
    std::string spare = join(parent_of(path), name);
    while (own_status_of(spare)) {
        spare += '+';
    }
    return spare;
}

std::span<char> copy_buffer() {
    alignas(4096) static std::array<char, std::size_t{1} << 20> buffer;
    return buffer;
}

std::string join(std::string_view directory, std::string_view name) {
    return std::string(directory).append(directory.ends_with('/') ? "" : "/").append(name);
}

std::string last_name(std::string_view path) {
    path = without_trailing_slashes(path);
    return std::string(path == "/" ? path : path.substr(path.rfind('/') + 1));
}

std::string parent_of(std::string_view path) {
    const std::size_t slash = without_trailing_slashes(path).rfind('/');
    if (slash == std::string_view::npos) {
        return ".";
    }
    return std::string(without_trailing_slashes(path.substr(0, slash + 1)));
}

} // namespace shell
