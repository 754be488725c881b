// The descriptor table, and the open files that it points to. All of it is under a task::Guard.
#pragma once

#include <fcntl.h>
#include <sys/syslimits.h>
#include <task/guard.h>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "libfs/client/handle.h"
#include "libfs/client/posix/errors.h"
#include "libfs/client/posix/streams/stream.h"
#include "libfs/client/transfers/file_tray.h"

namespace posix {

enum class Kind : char {
    file = 'F',
    directory = 'D',
    pipe = 'P',
    console = 'o',
    console_errors = 'e',
    null = 'n',
    zero = 'z',
    full = 'f',
    random = 'r',
};

// Shared by the descriptors that dup makes.
class OpenFile {
public:
    OpenFile(Kind kind, int flags) : kind_(kind) { set_flags(flags); }
    OpenFile(Kind kind, int flags, fs::Handle opened) : handle(std::move(opened)), kind_(kind) {
        set_flags(flags);
        tray.prepare(writable() ? fs::FileTray::Use::write : fs::FileTray::Use::none);
    }

    // Most opens follow a close, so the last one's OpenFile is kept, with its closed handle.
    [[nodiscard]] static OpenFile* take(int flags) {
        OpenFile* file = std::exchange(spare_, nullptr);
        if (file == nullptr) {
            return new OpenFile(Kind::file, flags);
        }
        file->position = 0;
        file->has_own_locks = false;
        file->kind_ = Kind::file;
        file->set_flags(flags);
        return file;
    }
    struct GiveBack {
        void operator()(OpenFile* file) const { delete std::exchange(spare_, file); }
    };

    [[nodiscard]] Kind kind() const { return kind_; }
    void become_directory() {
        kind_ = Kind::directory;
        set_flags(flags_);
    }
    [[nodiscard]] bool is_console() const {
        return kind_ == Kind::console || kind_ == Kind::console_errors;
    }

    [[nodiscard]] int flags() const { return flags_; }
    [[nodiscard]] bool readable() const { return (flags_ & O_ACCMODE) != O_WRONLY; }
    [[nodiscard]] bool writable() const { return (flags_ & O_ACCMODE) != O_RDONLY; }
    [[nodiscard]] fs::Rights rights() const {
        return (readable() ? fs::read_rights : 0) | (writable() ? fs::write_rights : 0);
    }

    // Only those that F_SETFL may.
    void change_flags(int flags) {
        constexpr int changeable = O_APPEND | O_NONBLOCK;
        flags_ = (flags_ & ~changeable) | (flags & changeable);
    }

    // The root task's number for what other programs have of it too, or 0: see streams/sharing.h.
    [[nodiscard]] std::uint64_t shared() const { return shared_; }
    void set_shared(std::uint64_t open) {
        shared_ = open;
        reads_alone_ = reads_plainly_ && open == 0;
        writes_alone_ = writes_plainly_ && open == 0;
    }

    // Whether a read or a write needs nothing but the tray's or the handle's.
    [[nodiscard]] bool reads_plainly() const { return reads_plainly_; }
    [[nodiscard]] bool writes_plainly() const { return writes_plainly_; }

    // The same at the file's position, which must then be this program's alone.
    [[nodiscard]] bool reads_alone() const { return reads_alone_; }
    [[nodiscard]] bool writes_alone() const { return writes_alone_; }

    fs::Handle handle;
    fs::FileTray tray;
    std::unique_ptr<Stream> stream; // in place of the handle
    fs::Offset position = 0;
    unsigned references = 0;
    bool has_own_locks = false; // it has set one with F_OFD_SETLK

private:
    void set_flags(int flags) {
        flags_ = flags & (O_ACCMODE | O_APPEND | O_SYNC | O_NONBLOCK);
        reads_alone_ = reads_plainly_ = kind_ == Kind::file && readable();
        writes_alone_ = writes_plainly_ =
            kind_ == Kind::file && writable() && (flags & O_SYNC) == 0;
    }

    static inline OpenFile* spare_ = nullptr;

    Kind kind_;
    int flags_ = 0;
    bool reads_plainly_ = false;
    bool writes_plainly_ = false;
    bool reads_alone_ = false;
    bool writes_alone_ = false;
    std::uint64_t shared_ = 0;
};

extern std::array<OpenFile*, OPEN_MAX> descriptors;
extern std::array<bool, OPEN_MAX> close_on_exec;

// Null unless the descriptor is open.
inline OpenFile* find_file(int descriptor) {
    const auto index = static_cast<unsigned>(descriptor);
    return index < descriptors.size() ? descriptors[index] : nullptr;
}

template <auto call>
[[gnu::noinline]] auto under_guard(auto... arguments) {
    task::cancellation_point();
    const task::Guard guard;
    return call(arguments...);
}

// For calls so short that a Guard's two tests would show. This makes one.
template <auto call>
[[gnu::always_inline]] inline auto guarded(auto... arguments) {
    if (__libc_single_threaded == 0) [[unlikely]] {
        return under_guard<call>(arguments...);
    }
    return call(arguments...);
}

// And this none, since its test stands in for that of find_file.
template <auto call>
[[gnu::always_inline]] inline auto on_descriptor(int descriptor, auto... arguments) {
    static_assert(task::all_descriptors == OPEN_MAX);
    const auto index = static_cast<unsigned>(descriptor);
    if (index >= task::unguarded_descriptors) [[unlikely]] {
        return under_guard<call>(descriptor, arguments...);
    }
    if (index >= task::all_descriptors) {
        std::unreachable();
    }
    return call(descriptor, arguments...);
}

[[nodiscard]] inline Result<OpenFile*> file_of(int descriptor) {
    OpenFile* file = find_file(descriptor);
    return file != nullptr ? Result<OpenFile*>(file) : fail(EBADF);
}

[[nodiscard]] inline Result<int> free_descriptor(int lowest = 0) {
    for (int descriptor = lowest; descriptor < OPEN_MAX; ++descriptor) {
        if (descriptors[descriptor] == nullptr) {
            return descriptor;
        }
    }
    return fail(EMFILE);
}

// `descriptor` is free. The file ends with its last descriptor.
inline int install(int descriptor, OpenFile* file) {
    ++file->references;
    descriptors[descriptor] = file;
    return descriptor;
}

// Drops a reference, and with the last closes the file.
[[nodiscard]] Result<void> release(OpenFile* file);

extern fs::Mode transfer_mode;

} // namespace posix
