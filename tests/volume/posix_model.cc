// test-model SEED STEPS: the model, through the POSIX calls.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "tests/volume/harness/model.h"

namespace {

long outcome(long result) {
    return result < 0 ? -errno : result;
}

class Posix final : public volume::test::FileSystem {
public:
    long open(const std::string& path, int flags) override {
        return outcome(::open(path.c_str(), flags, 0666));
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
    long fsync(int file) override { return outcome(::fsync(file)); }
    long size(int file) override {
        struct stat status = {};
        return ::fstat(file, &status) < 0 ? -errno : status.st_size;
    }
    long mkdir(const std::string& path) override { return outcome(::mkdir(path.c_str(), 0777)); }
    long rmdir(const std::string& path) override { return outcome(::rmdir(path.c_str())); }
    long unlink(const std::string& path) override { return outcome(::unlink(path.c_str())); }
    long rename(const std::string& from, const std::string& to) override {
        return outcome(::rename(from.c_str(), to.c_str()));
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
    if (argc != 3) {
        std::fputs("usage: test-model SEED STEPS\n", stderr);
        return 2;
    }
    Posix system;
    const std::string difference =
        volume::test::run_model(system, std::strtoul(argv[1], nullptr, 10), std::atoi(argv[2]));
    std::printf("seed %s: %s\n", argv[1], difference.empty() ? "agreed" : difference.c_str());
    return difference.empty() ? 0 : 1;
}
