#include "tests/sharing/actor.h"

#include <dirent.h>
#include <fcntl.h>
#include <idl/serve.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <task/child.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>

#include "libfs/client/posix/paths.h"
#include "tests/sharing/race.h"

namespace sharing {
namespace {

class Performer {
public:
    protocol::Result<Actor::PerformReply> perform(l4::ThreadId /*caller*/, const Request& asked,
                                                  std::string_view path,
                                                  std::span<const char> given) {
        told_ = {};
        found_ = 0;
        const std::string terminated(path);
        const long result = call(asked, terminated.c_str(), given);
        told_.result = result < 0 ? -errno : result;
        return Actor::PerformReply{told_, {buffer_.data(), found_}};
    }

    static void leave(l4::ThreadId /*caller*/) { std::exit(0); }

    protocol::Result<l4::Word> load_child(l4::ThreadId /*caller*/, std::span<const char> piece) {
        if (!child_) {
            child_.emplace(TRY(task::Child::create("child")));
        }
        TRY(child_->load(std::as_bytes(piece)));
        return child_->id().raw;
    }

    protocol::Result<void> start_child(l4::ThreadId /*caller*/) {
        const std::array<std::string_view, 1> arguments{"child"};
        task::Launch launch{.arguments = arguments, .may_connect = true};
        const auto root = posix::root().delegate(child_->id(), fs::all_rights);
        launch.root_directory = root.value_or(fs::FileId{});
        if (!root || !child_->start(launch)) {
            fail("can't start a child");
        }
        return {};
    }

    protocol::Result<void> end_child(l4::ThreadId /*caller*/, bool waits) {
        if (waits && TRY(child_->wait()).crashed) {
            fail("a child crashed as it left");
        }
        child_.reset();
        return {};
    }

    static void run_free(l4::ThreadId caller, l4::Word part) { take_part(caller, part); }

private:
    long call(const Request& asked, const char* path, std::span<const char> given) {
        const int descriptor = int(asked.descriptor);
        const int flags = int(asked.flags);
        const char* second = given.data();
        struct stat status = {};
        switch (Call(asked.what)) {
        case Call::stat:
            return tell(fstatat(descriptor, path, &status, flags), status);
        case Call::fstat:
            return tell(fstat(descriptor, &status), status);
        case Call::open:
            return openat(descriptor, path, flags, 0644);
        case Call::opendir:
            return keep(opendir(path));
        case Call::list:
            return list(streams_[descriptor]);
        case Call::close:
            if (const auto stream = streams_.extract(descriptor)) {
                return closedir(stream.mapped());
            }
            return close(descriptor);
        case Call::read:
            return give(asked.offset < 0
                            ? read(descriptor, buffer_.data(), asked.amount)
                            : pread(descriptor, buffer_.data(), asked.amount, asked.offset));
        case Call::write:
            return asked.offset < 0 ? write(descriptor, given.data(), given.size())
                                    : pwrite(descriptor, given.data(), given.size(), asked.offset);
        case Call::seek:
            return lseek(descriptor, 0, flags);
        case Call::ftruncate:
            return ftruncate(descriptor, asked.amount);
        case Call::truncate:
            return truncate(path, asked.amount);
        case Call::utimes: {
            const std::array times{timespec{asked.amount, 0}, timespec{asked.amount, 0}};
            return utimensat(descriptor, path, times.data(), 0);
        }
        case Call::chmod:
            return fchmodat(descriptor, path, flags, 0);
        case Call::mkdir:
            return mkdirat(descriptor, path, 0755);
        case Call::rmdir:
            return unlinkat(descriptor, path, AT_REMOVEDIR);
        case Call::unlink:
            return unlinkat(descriptor, path, 0);
        case Call::rename:
            return renameat(descriptor, path, int(asked.amount), second);
        case Call::link:
            return linkat(descriptor, path, int(asked.amount), second, 0);
        case Call::symlink:
            return symlinkat(second, descriptor, path);
        case Call::readlink:
            return give(readlinkat(descriptor, path, buffer_.data(), buffer_.size()));
        case Call::statvfs: {
            struct statvfs volume = {};
            return statvfs(path, &volume) == 0 ? long(volume.f_bavail * volume.f_frsize) : -1;
        }
        }
        fail("there is no such call");
    }

    long tell(int result, const struct stat& status) {
        told_ = {.mode = status.st_mode,
                 .size = status.st_size,
                 .inode = std::int64_t(status.st_ino),
                 .links = status.st_nlink,
                 .modified = status.st_mtime};
        return result;
    }

    long give(long count) {
        found_ = count < 0 ? 0 : count;
        return count;
    }

    long keep(DIR* stream) {
        return stream == nullptr ? -1 : dirfd(streams_[dirfd(stream)] = stream);
    }

    long list(DIR* stream) {
        rewinddir(stream);
        for (;;) {
            errno = 0;
            const dirent* entry = readdir(stream);
            if (entry == nullptr) {
                return errno == 0 ? 0 : -1;
            }
            found_ += listed(entry->d_name, entry->d_type)
                          .copy(buffer_.data() + found_, buffer_.size() - found_);
        }
    }

    Answer told_{};
    std::array<char, max_data> buffer_{};
    std::size_t found_ = 0;
    std::map<int, DIR*> streams_;
    std::optional<task::Child> child_;
};

} // namespace

std::string listed(std::string_view name, unsigned type) {
    return std::string(name) + (type == DT_DIR   ? "/\n"
                                : type == DT_LNK ? "@\n"
                                : type == DT_REG ? "\n"
                                                 : "?\n");
}

void act() {
    static std::array<std::byte, idl::buffer_bytes<Actor>> buffers;
    static Performer performer;
    idl::serve<Actor>(performer, {.buffers = buffers});
}

} // namespace sharing
