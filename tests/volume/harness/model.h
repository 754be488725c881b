// Random file operations, checked against a simple model. The host runs them on a Volume, and the
// guest through the POSIX calls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace volume::test {

struct Status {
    unsigned mode; // with its S_IF* kind
    unsigned owner;
    unsigned group;
    unsigned links;
    std::size_t size;
};

// Each call gives what its Linux namesake gives, but an error as a negated errno. None follows a
// symbolic link. What is new has the mode 0644 or 0755, and belongs to 0.
class FileSystem {
public:
    virtual ~FileSystem() = default;

    virtual long open(const std::string& path, int flags) = 0;
    virtual long close(int file) = 0;
    virtual long pread(int file, std::string& buffer, std::size_t offset) = 0;
    virtual long pwrite(int file, const std::string& data, std::size_t offset) = 0;
    virtual long ftruncate(int file, std::size_t size) = 0;
    virtual long fallocate(int file, int mode, std::size_t offset, std::size_t length) = 0;
    virtual long lseek(int file, std::size_t offset, int whence) = 0;
    virtual long fsync(int file) = 0;
    virtual long fstat(int file, Status& status) = 0;
    virtual long lock(int file, short type, std::size_t offset,
                      std::size_t length) = 0; // F_OFD_SETLK
    virtual long fsetxattr(int file, const std::string& name, const std::string& value,
                           int flags) = 0;
    virtual long fgetxattr(int file, const std::string& name, std::string& value) = 0;
    virtual long fremovexattr(int file, const std::string& name) = 0;

    virtual long lstat(const std::string& path, Status& status) = 0;
    virtual long chmod(const std::string& path, unsigned mode) = 0;
    virtual long lchown(const std::string& path, unsigned owner, unsigned group) = 0;
    virtual long mkdir(const std::string& path) = 0;
    virtual long mkfifo(const std::string& path) = 0;
    virtual long symlink(const std::string& target, const std::string& path) = 0;
    virtual long readlink(const std::string& path, std::string& target) = 0;
    virtual long link(const std::string& from, const std::string& to) = 0;
    virtual long rmdir(const std::string& path) = 0;
    virtual long unlink(const std::string& path) = 0;
    virtual long rename(const std::string& from, const std::string& to, unsigned flags) = 0;
    virtual long list(const std::string& path, std::vector<std::string>& names) = 0;

    // Called now and then, with no file open.
    virtual void rest() {}
};

// The file system must be empty, with 8 MiB free. `features` are its volume_* flags: what it lacks
// must be refused as Linux does. Describes the first difference, if there is one.
[[nodiscard]] std::string run_model(FileSystem& system, std::uint64_t features, std::uint64_t seed,
                                    int steps);

} // namespace volume::test
