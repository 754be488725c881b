// test-model FEATURES SEED STEPS: the model, through the POSIX calls. FEATURES is the sum of the
// volume_* flags that the root's volume should have.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "tests/volume/harness/model.h"

namespace {

using volume::test::Status;

long outcome(long result) {
    return result < 0 ? -errno : result;
}

long outcome(long length, std::string& text) {
    const long result = outcome(length);
    text.resize(std::max(length, 0L));
    return result;
}

long outcome(long result, const struct stat& found, Status& status) {
    status = {found.st_mode, found.st_uid, found.st_gid, static_cast<unsigned>(found.st_nlink),
              static_cast<std::size_t>(found.st_size)};
    return outcome(result);
}

class Posix final : public volume::test::FileSystem {
public:
    long open(const std::string& path, int flags) override {
        return outcome(::open(path.c_str(), flags | O_NOFOLLOW, 0644));
    }
    long close(int file) override { return outcome(::close(file)); }
    long pread(int file, std::string& buffer, std::size_t offset) override {
        return outcome(::pread(file, buffer.data(), buffer.size(), static_cast<off_t>(offset)));
    }
    long pwrite(int file, const std::string& data, std::size_t offset) override {
        return outcome(::pwrite(file, data.data(), data.size(), static_cast<off_t>(offset)));
    }
    long ftruncate(int file, std::size_t size) override {
        return outcome(::ftruncate(file, static_cast<off_t>(size)));
    }
    long fallocate(int file, int mode, std::size_t offset, std::size_t length) override {
        return outcome(
            ::fallocate(file, mode, static_cast<off_t>(offset), static_cast<off_t>(length)));
    }
    long lseek(int file, std::size_t offset, int whence) override {
        return outcome(::lseek(file, static_cast<off_t>(offset), whence));
    }
    long fsync(int file) override { return outcome(::fsync(file)); }
    long fstat(int file, Status& status) override {
        struct stat found = {};
        return outcome(::fstat(file, &found), found, status);
    }
    long lock(int file, short type, std::size_t offset, std::size_t length) override {
        struct flock range = {};
        range.l_type = type;
        range.l_start = static_cast<off_t>(offset);
        range.l_len = static_cast<off_t>(length);
        return outcome(::fcntl(file, F_OFD_SETLK, &range));
    }
    long fsetxattr(int file, const std::string& name, const std::string& value,
                   int flags) override {
        return outcome(::fsetxattr(file, name.c_str(), value.data(), value.size(), flags));
    }
    long fgetxattr(int file, const std::string& name, std::string& value) override {
        value.resize(4096);
        return outcome(::fgetxattr(file, name.c_str(), value.data(), value.size()), value);
    }
    long fremovexattr(int file, const std::string& name) override {
        return outcome(::fremovexattr(file, name.c_str()));
    }

    long lstat(const std::string& path, Status& status) override {
        struct stat found = {};
        return outcome(::lstat(path.c_str(), &found), found, status);
    }
    long chmod(const std::string& path, unsigned mode) override {
        return outcome(::chmod(path.c_str(), mode));
    }
    long lchown(const std::string& path, unsigned owner, unsigned group) override {
        return outcome(::lchown(path.c_str(), owner, group));
    }
    long mkdir(const std::string& path) override { return outcome(::mkdir(path.c_str(), 0755)); }
    long mkfifo(const std::string& path) override { return outcome(::mkfifo(path.c_str(), 0644)); }
    long symlink(const std::string& target, const std::string& path) override {
        return outcome(::symlink(target.c_str(), path.c_str()));
    }
    long readlink(const std::string& path, std::string& target) override {
        target.resize(4096);
        return outcome(::readlink(path.c_str(), target.data(), target.size()), target);
    }
    long link(const std::string& from, const std::string& to) override {
        return outcome(::link(from.c_str(), to.c_str()));
    }
    long rmdir(const std::string& path) override { return outcome(::rmdir(path.c_str())); }
    long unlink(const std::string& path) override { return outcome(::unlink(path.c_str())); }
    long rename(const std::string& from, const std::string& to, unsigned flags) override {
        return outcome(::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags));
    }
    long list(const std::string& path, std::vector<std::string>& names) override {
        DIR* directory = opendir(path.c_str());
        if (directory == nullptr) {
            return -errno;
        }
        while (const dirent* entry = readdir(directory)) {
            if (const std::string name = entry->d_name; name != "." && name != "..") {
                names.push_back(name);
            }
        }
        return outcome(closedir(directory));
    }
};

} // namespace

int main(int argc, char** argv) {
    if (argc != 4) {
        std::fputs("usage: test-model FEATURES SEED STEPS\n", stderr);
        return 2;
    }
    Posix system;
    const std::string difference =
        volume::test::run_model(system, std::strtoul(argv[1], nullptr, 10),
                                std::strtoul(argv[2], nullptr, 10), std::atoi(argv[3]));
    std::printf("seed %s: %s\n", argv[2], difference.empty() ? "agreed" : difference.c_str());
    return difference.empty() ? 0 : 1;
}
