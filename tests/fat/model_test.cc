// The model, on a Volume. FAT_MODEL_SEEDS in the environment makes the run longer.
#include "tests/fat/model.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

long negated_errno(Error error) {
    static const std::map<Error, int> numbers = {
        {Error::not_found, ENOENT},      {Error::already_exists, EEXIST},
        {Error::not_directory, ENOTDIR}, {Error::is_directory, EISDIR},
        {Error::not_empty, ENOTEMPTY},   {Error::invalid_argument, EINVAL},
        {Error::no_space, ENOSPC},
    };
    return numbers.contains(error) ? -numbers.at(error) : -EIO;
}

long outcome(const Result<void>& result) {
    return result ? 0 : negated_errno(result.error());
}

long outcome(const Result<std::size_t>& result) {
    return result ? static_cast<long>(*result) : negated_errno(result.error());
}

class OnVolume final : public FileSystem {
public:
    explicit OnVolume(Mounted& volume) : volume_(volume) {}

    long open(const std::string& path, int flags) override {
        const auto node = volume_->open(volume_.root(), path.substr(1),
                                        (flags & O_RDWR) != 0 ? fs::all_rights : fs::read_rights,
                                        ((flags & O_CREAT) != 0 ? protocol::open_create : 0) |
                                            ((flags & O_EXCL) != 0 ? protocol::open_exclusive : 0) |
                                            ((flags & O_TRUNC) != 0 ? protocol::open_truncate : 0));
        if (!node) {
            return negated_errno(node.error());
        }
        files_.push_back(*node);
        return std::ssize(files_) - 1;
    }
    long close(int file) override {
        volume_->close(*files_[file]);
        return 0;
    }
    long pread(int file, std::string& buffer, std::size_t offset) override {
        const Bytes bytes = std::as_writable_bytes(std::span(buffer));
        return outcome(volume_->read(*files_[file], offset, bytes, volume_.disk));
    }
    long pwrite(int file, const std::string& data, std::size_t offset) override {
        volume_.environment.time += second / 3;
        return outcome(volume_.write(*files_[file], offset, data));
    }
    long ftruncate(int file, std::size_t size) override {
        return outcome(volume_->resize(*files_[file], size));
    }
    long fsync(int /*file*/) override { return outcome(volume_->sync()); }
    long size(int file) override {
        return static_cast<long>(volume_->attributes(*files_[file]).size);
    }
    long mkdir(const std::string& path) override {
        return outcome(volume_->make_directory(volume_.root(), path.substr(1)));
    }
    long rmdir(const std::string& path) override {
        return outcome(volume_->remove(volume_.root(), path.substr(1), protocol::kind_directory));
    }
    long unlink(const std::string& path) override {
        return outcome(volume_->remove(volume_.root(), path.substr(1), protocol::kind_file));
    }
    long rename(const std::string& from, const std::string& to) override {
        return outcome(volume_.rename(from.substr(1), to.substr(1)));
    }
    long list(const std::string& path, Names& names) override {
        names = volume_.list(path.substr(1));
        return 0;
    }
    void rest() override {
        if (++rests_ % 3 == 0) {
            REQUIRE(volume_.fsck() == "");
        }
    }

private:
    Mounted& volume_;
    std::vector<Node*> files_;
    int rests_ = 0;
};

TEST_CASE("random operations agree with the model, and leave a clean volume") {
    const char* wanted = std::getenv("FAT_MODEL_SEEDS");
    const std::size_t seeds = wanted != nullptr ? std::stoul(wanted) : 6;
    const std::array disks = {Disk::mkfs(10 * mib, "-F12 -s8"), Disk::mkfs(9 * mib, "-F16 -s1"),
                              fat32()};
    for (std::size_t seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        // With so small a cache, directories are dropped and read again all the time.
        Mounted volume(disks[seed % disks.size()],
                       seed % 2 == 0 ? Options{} : Options{.cached_slots = 64});
        OnVolume system(volume);
        CHECK(run_model(system, seed, 8000) == "");
        CHECK(volume.fsck() == "");
        CHECK(volume.environment.warnings == "");
    }
}

} // namespace
} // namespace fat::test
