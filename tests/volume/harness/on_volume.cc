#include "tests/volume/harness/on_volume.h"

#include <fcntl.h>

#include <cstdlib>

#include "libfs/common/error_number.h"
#include "tests/volume/harness/model.h"

namespace volume::test {
namespace {

long negated_errno(Error error) {
    return -fs::error_number(error);
}

long outcome(const Result<void>& result) {
    return result ? 0 : negated_errno(result.error());
}

long outcome(const Result<std::size_t>& result) {
    return result ? static_cast<long>(*result) : negated_errno(result.error());
}

class OnVolume final : public FileSystem {
public:
    OnVolume(Mounted& volume, const std::function<void()>& rest) : volume_(volume), rest_(rest) {}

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
    void rest() override { rest_(); }

private:
    Mounted& volume_;
    const std::function<void()>& rest_;
    std::vector<Node*> files_;
};

} // namespace

std::string run_model_on(Mounted& volume, std::uint64_t seed, int steps,
                         const std::function<void()>& rest) {
    OnVolume system(volume, rest);
    return run_model(system, seed, steps);
}

std::size_t model_seeds(std::size_t usual) {
    const char* wanted = std::getenv("MODEL_SEEDS");
    return wanted != nullptr ? std::stoul(wanted) : usual;
}

} // namespace volume::test
