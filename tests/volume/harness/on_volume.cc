#include "tests/volume/harness/on_volume.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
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

long outcome(const Result<std::string>& result, std::string& text) {
    text = result.value_or("");
    return result ? std::ssize(text) : negated_errno(result.error());
}

Status status_of(const Attributes& attributes) {
    constexpr std::array<unsigned, 5> kinds = {0, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
    return {kinds.at(attributes.kind) | attributes.mode, attributes.owner, attributes.group,
            attributes.links, attributes.size};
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
        volume_->locks().drop(*files_[file], file);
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
    long fallocate(int file, int mode, std::size_t offset, std::size_t length) override {
        return outcome((mode & FALLOC_FL_PUNCH_HOLE) != 0
                           ? volume_->punch(*files_[file], {offset, length})
                           : volume_->allocate(*files_[file], {offset, length}, mode));
    }
    long lseek(int file, std::size_t offset, int whence) override {
        const auto wanted = whence == SEEK_HOLE ? protocol::seek_hole : protocol::seek_data;
        return outcome(volume_->seek(*files_[file], offset, wanted));
    }
    long fsync(int /*file*/) override { return outcome(volume_->sync()); }
    long fstat(int file, Status& status) override {
        status = status_of(volume_->attributes(*files_[file]));
        return 0;
    }
    long lock(int file, short type, std::size_t offset, std::size_t length) override {
        const auto taken = type == F_RDLCK ? protocol::lock_shared : protocol::lock_exclusive;
        const Result<bool> holds = volume_->locks().set(
            *files_[file], file,
            {type == F_UNLCK ? protocol::lock_none : taken, offset, offset + length});
        return holds ? 0 : negated_errno(holds.error());
    }
    long fsetxattr(int file, const std::string& name, const std::string& value,
                   int flags) override {
        return outcome(volume_->set_extended(*files_[file], name, value, flags));
    }
    long fgetxattr(int file, const std::string& name, std::string& value) override {
        return outcome(volume_->get_extended(*files_[file], name), value);
    }
    long fremovexattr(int file, const std::string& name) override {
        return outcome(volume_->remove_extended(*files_[file], name));
    }

    long lstat(const std::string& path, Status& status) override {
        status = status_of(volume_.stat(path.substr(1)));
        return 0;
    }
    long chmod(const std::string& path, unsigned mode) override {
        return set_attributes(path, protocol::field_mode, {.mode = mode});
    }
    long lchown(const std::string& path, unsigned owner, unsigned group) override {
        return set_attributes(path, protocol::field_owner | protocol::field_group,
                              {.owner = owner, .group = group});
    }
    long mkdir(const std::string& path) override {
        return outcome(volume_->make_directory(volume_.root(), path.substr(1)));
    }
    long mkfifo(const std::string& path) override {
        return outcome(
            volume_->make_node(volume_.root(), path.substr(1), protocol::kind_fifo, 0, ""));
    }
    long symlink(const std::string& target, const std::string& path) override {
        return outcome(volume_->make_node(volume_.root(), path.substr(1),
                                          protocol::kind_symbolic_link, 0, target));
    }
    long readlink(const std::string& path, std::string& target) override {
        target = must(volume_->read_link(volume_.root(), path.substr(1))).text;
        return std::ssize(target);
    }
    long link(const std::string& from, const std::string& to) override {
        return outcome(volume_->link(volume_.root(), from.substr(1), volume_.root(), to.substr(1)));
    }
    long rmdir(const std::string& path) override {
        return outcome(volume_->remove(volume_.root(), path.substr(1), protocol::kind_directory));
    }
    long unlink(const std::string& path) override {
        return outcome(volume_->remove(volume_.root(), path.substr(1), protocol::kind_file));
    }
    long rename(const std::string& from, const std::string& to, unsigned flags) override {
        using enum Volume::Renaming;
        const auto other = flags == RENAME_EXCHANGE ? exchange : to_new;
        return outcome(volume_->rename(volume_.root(), from.substr(1), volume_.root(), to.substr(1),
                                       flags == 0 ? replace : other));
    }
    long list(const std::string& path, Names& names) override {
        names = volume_.list(path.substr(1));
        std::erase(names, "lost+found");
        return 0;
    }
    void rest() override { rest_(); }

private:
    long set_attributes(const std::string& path, std::uint64_t mask, const Attributes& values) {
        const Result<Node*> node = volume_.try_open(path.substr(1), protocol::open_itself);
        if (!node) {
            return negated_errno(node.error());
        }
        const long result = outcome(volume_->set_attributes(**node, mask, values));
        volume_->close(**node);
        return result;
    }

    Mounted& volume_;
    const std::function<void()>& rest_;
    std::vector<Node*> files_;
};

} // namespace

std::string run_model_on(Mounted& volume, std::uint64_t seed, int steps,
                         const std::function<void()>& rest) {
    OnVolume system(volume, rest);
    return run_model(system, volume->features(), seed, steps);
}

std::size_t model_seeds(std::size_t usual) {
    const char* wanted = std::getenv("MODEL_SEEDS");
    return wanted != nullptr ? std::stoul(wanted) : usual;
}

} // namespace volume::test
