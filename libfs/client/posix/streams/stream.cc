#include "libfs/client/posix/streams/stream.h"

#include <protocol/shared_open.h>
#include <sys/uio.h>
#include <task/family.h>

#include <algorithm>
#include <csignal>

#include "libfs/client/posix/descriptors.h"

namespace posix {
namespace {

// After `refusal`, waits until it is worth trying again. Another thread or a handler may close the
// file meanwhile, so it is looked for anew.
Result<OpenFile*> await_stream(const OpenFile& file, Errno refusal, std::uint64_t seen,
                               bool restarts) {
    if (refusal.value != EAGAIN || (file.flags() & O_NONBLOCK) != 0) {
        return std::unexpected(refusal);
    }
    const std::uint64_t serial = file.stream->serial;
    const task::Wait wait = await_bell(seen);
    if (wait == task::Wait::interrupted || (wait == task::Wait::restartable && !restarts)) {
        return fail(EINTR);
    }
    const auto* found = std::ranges::find_if(descriptors, [serial](const OpenFile* each) {
        return each != nullptr && each->stream != nullptr && each->stream->serial == serial;
    });
    return found != descriptors.end() ? Result<OpenFile*>(*found) : fail(EBADF);
}

fs::Bytes bytes_of(const iovec& piece) {
    return {static_cast<std::byte*>(piece.iov_base), piece.iov_len};
}

// `file` is left as the stream's, if this succeeds.
Result<std::size_t> read_waiting(OpenFile*& file, fs::Bytes buffer) {
    while (!buffer.empty()) {
        const std::uint64_t seen = task::family::bell();
        const auto count = file->stream->read(buffer);
        if (count) {
            return count;
        }
        file = TRY(await_stream(*file, count.error(), seen, true));
    }
    return 0;
}

// Adds what it has written to `done`, also if it then fails.
Result<void> write_waiting(OpenFile*& file, fs::ConstBytes data, std::size_t& done) {
    while (!data.empty()) {
        const std::uint64_t seen = task::family::bell();
        const auto count = file->stream->write(data);
        if (count) {
            done += *count;
            data = data.subspan(*count);
        } else if (count.error().value == EPIPE) {
            std::raise(SIGPIPE);
            return fail(EPIPE);
        } else {
            file = TRY(await_stream(*file, count.error(), seen, done == 0));
        }
    }
    return {};
}

} // namespace

task::Wait await_bell(std::uint64_t seen, std::optional<std::uint64_t> microseconds) {
    return task::wait_in([=] { task::family::await_bell(seen, microseconds); });
}

Result<std::size_t> read_stream(OpenFile& file, fs::Bytes buffer) {
    OpenFile* current = &file;
    return read_waiting(current, buffer);
}

Result<std::size_t> write_stream(OpenFile& file, fs::ConstBytes data) {
    OpenFile* current = &file;
    std::size_t done = 0;
    const auto outcome = write_waiting(current, data, done);
    return outcome || done != 0 ? Result<std::size_t>(done) : std::unexpected(outcome.error());
}

// It waits only for the first byte.
Result<std::size_t> read_stream(OpenFile& file, std::span<const iovec> pieces) {
    OpenFile* current = &file;
    std::size_t done = 0;
    for (const iovec& piece : pieces) {
        const std::size_t count = done == 0 || piece.iov_len == 0
                                      ? TRY(read_waiting(current, bytes_of(piece)))
                                      : current->stream->read(bytes_of(piece)).value_or(0);
        done += count;
        if (count < piece.iov_len) {
            break;
        }
    }
    return done;
}

// Pieces that are small enough together go as one, so that no other writer's bytes get between.
Result<std::size_t> write_stream(OpenFile& file, std::span<const iovec> pieces) {
    std::array<std::byte, protocol::pipe_atom> joined;
    std::size_t size = 0;
    const bool fits = std::ranges::all_of(pieces, [&](const iovec& piece) {
        if (piece.iov_len > joined.size() - size) {
            return false;
        }
        std::ranges::copy(bytes_of(piece),
                          joined.begin() + std::exchange(size, size + piece.iov_len));
        return true;
    });
    if (fits) {
        return write_stream(file, fs::ConstBytes(joined).first(size));
    }
    OpenFile* current = &file;
    std::size_t done = 0;
    for (const iovec& piece : pieces) {
        if (const auto outcome = write_waiting(current, bytes_of(piece), done); !outcome) {
            return done != 0 ? Result<std::size_t>(done) : std::unexpected(outcome.error());
        }
    }
    return done;
}

} // namespace posix
