// Random file operations, checked against a simple model. The host runs them on a Volume, and the
// guest through the POSIX calls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace volume::test {

// Each call gives what its POSIX namesake gives, but an error as a negated errno.
class FileSystem {
public:
    virtual ~FileSystem() = default;

    virtual long open(const std::string& path, int flags) = 0;
    virtual long close(int file) = 0;
    virtual long pread(int file, std::string& buffer, std::size_t offset) = 0;
    virtual long pwrite(int file, const std::string& data, std::size_t offset) = 0;
    virtual long ftruncate(int file, std::size_t size) = 0;
    virtual long fsync(int file) = 0;
    virtual long size(int file) = 0;
    virtual long mkdir(const std::string& path) = 0;
    virtual long rmdir(const std::string& path) = 0;
    virtual long unlink(const std::string& path) = 0;
    virtual long rename(const std::string& from, const std::string& to) = 0;
    virtual long list(const std::string& path, std::vector<std::string>& names) = 0;

    // Called now and then, with no file open.
    virtual void rest() {}
};

// The file system must be empty, with 8 MiB free. Describes the first difference, if there is one.
[[nodiscard]] std::string run_model(FileSystem& system, std::uint64_t seed, int steps);

} // namespace volume::test
