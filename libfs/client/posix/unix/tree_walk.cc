// nftw and ftw, which newlib 3 lacks.
#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include <functional>
#include <set>

#include "libfs/client/posix/unix/listing.h"

namespace {

using Visitor = std::function<int(const char*, const struct stat*, int, FTW*)>;

class Walk {
public:
    Walk(int flags, Visitor visitor) : flags_(flags), visitor_(std::move(visitor)) {}

    int run(std::string path) {
        while (path.size() > 1 && path.ends_with('/')) {
            path.pop_back();
        }
        if (has(FTW_CHDIR)) {
            char* here = getcwd(nullptr, 0);
            if (here == nullptr) {
                return -1;
            }
            origin_ = path.starts_with('/') ? "" : std::string(here) + '/';
            const int result = visit(path, 0);
            const int error = errno;
            const bool is_back = chdir(here) == 0;
            std::free(here);
            return result != 0 ? (errno = error, result) : is_back ? 0 : -1;
        }
        return visit(path, 0);
    }

private:
    [[nodiscard]] bool has(int flag) const { return (flags_ & flag) != 0; }

    int report(const std::string& path, const struct stat& status, int kind, int level) {
        FTW place{static_cast<int>(path.rfind('/') + 1), level};
        if (has(FTW_CHDIR) && chdir((origin_ + path.substr(0, place.base)).c_str()) != 0) {
            return -1;
        }
        return visitor_(path.c_str(), &status, kind, &place);
    }

    int visit(const std::string& path, int level) {
        const std::string whole = path.empty() ? path : origin_ + path;
        struct stat status{};
        if ((has(FTW_PHYS) ? lstat : stat)(whole.c_str(), &status) != 0) {
            const int error = errno;
            if (!has(FTW_PHYS) && lstat(whole.c_str(), &status) == 0 && S_ISLNK(status.st_mode)) {
                return report(path, status, FTW_SLN, level);
            }
            const bool goes_on = level > 0 && (error == EACCES || error == ENOENT);
            return goes_on ? report(path, status, FTW_NS, level) : posix::set_errno(error);
        }
        device_ = level == 0 ? status.st_dev : device_;
        if (has(FTW_MOUNT) && status.st_dev != device_) {
            return 0;
        }
        if (!S_ISDIR(status.st_mode)) {
            return report(path, status, S_ISLNK(status.st_mode) ? FTW_SL : FTW_F, level);
        }
        if (!has(FTW_PHYS) && !entered_.emplace(status.st_dev, status.st_ino).second) {
            return 0;
        }
        const auto names = posix::names_in(whole.c_str());
        if (!names) {
            return names.error().value == EACCES ? report(path, status, FTW_DNR, level)
                                                 : posix::set_errno(names.error());
        }
        int result = has(FTW_DEPTH) ? 0 : report(path, status, FTW_D, level);
        for (const std::string& name : *names) {
            if (result == 0 && name != "." && name != "..") {
                result = visit(path == "/" ? path + name : path + '/' + name, level + 1);
            }
        }
        return result == 0 && has(FTW_DEPTH) ? report(path, status, FTW_DP, level) : result;
    }

    int flags_;
    Visitor visitor_;
    std::string origin_; // with FTW_CHDIR, what makes a path absolute
    dev_t device_ = 0;
    std::set<std::pair<dev_t, ino_t>> entered_; // Links could lead in a circle.
};

} // namespace

extern "C" {

int nftw(const char* path, int (*visitor)(const char*, const struct stat*, int, FTW*),
         int /*descriptors*/, int flags) {
    if ((flags & ~(FTW_PHYS | FTW_MOUNT | FTW_CHDIR | FTW_DEPTH)) != 0) {
        return posix::set_errno(EINVAL);
    }
    return Walk(flags, visitor).run(path);
}

int ftw(const char* path, int (*visitor)(const char*, const struct stat*, int),
        int /*descriptors*/) {
    const auto adapter = [&](const char* name, const struct stat* status, int kind, FTW*) {
        return visitor(name, status, kind == FTW_SLN ? FTW_NS : kind);
    };
    return Walk(0, adapter).run(path);
}
}
