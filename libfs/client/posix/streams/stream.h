// An open file whose bytes come and go in order, and not always at once: an end of a pipe.
//
// A Stream itself never waits. Where it can't go on, it sees to it that the task's bell
// (<task/family.h>) rings at the next change. Blocking and poll are built on that, alike for all.
#pragma once

#include <task/guard.h>

#include <cstdint>
#include <optional>

#include "libfs/client/posix/errors.h"

struct iovec;

namespace posix {

class OpenFile;

class Stream {
public:
    struct Readiness {
        int events; // POLLIN, POLLOUT, POLLHUP, POLLERR
        std::size_t unread;
    };

    Stream() = default;
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream() = default;

    // Of at least one byte. They give EAGAIN in place of waiting.
    [[nodiscard]] virtual Result<std::size_t> read(fs::Bytes buffer) = 0;
    [[nodiscard]] virtual Result<std::size_t> write(fs::ConstBytes data) = 0;

    // Has the bell rung at the next change, whatever it finds.
    [[nodiscard]] virtual Result<Readiness> watch() = 0;
    [[nodiscard]] virtual fs::Attributes attributes() const = 0;

    const std::uint64_t serial = ++last_serial_;

private:
    static inline std::uint64_t last_serial_ = 0;
};

// As read, write, readv and writev. They wait unless the file has O_NONBLOCK.
[[nodiscard]] Result<std::size_t> read_stream(OpenFile& file, fs::Bytes buffer);
[[nodiscard]] Result<std::size_t> write_stream(OpenFile& file, fs::ConstBytes data);
[[nodiscard]] Result<std::size_t> read_stream(OpenFile& file, std::span<const iovec> pieces);
[[nodiscard]] Result<std::size_t> write_stream(OpenFile& file, std::span<const iovec> pieces);

// Waits, as <task/guard.h> says, until the bell has rung since `seen` or the time is over.
[[nodiscard]] task::Wait await_bell(std::uint64_t seen,
                                    std::optional<std::uint64_t> microseconds = {});

} // namespace posix
