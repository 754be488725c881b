// Reading, writing and seeking. An ordinary file goes straight to its tray or its handle; all else
// takes the functions that are kept out of line.
#include <sys/uio.h>
#include <task/console.h>
#include <unistd.h>

#include <algorithm>

#include "libfs/client/posix/attributes.h"
#include "libfs/client/posix/console.h"
#include "libfs/client/posix/streams/sharing.h"
#include "libfs/client/posix/unix/entropy.h"

namespace posix {
namespace {

// No transfer mode carries more in one call, so a larger append goes in parts anyway.
constexpr std::size_t largest_whole_append = 1 << 20;

fs::Bytes bytes_at(void* start, std::size_t size) {
    return {static_cast<std::byte*>(start), size};
}

fs::ConstBytes bytes_at(const void* start, std::size_t size) {
    return {static_cast<const std::byte*>(start), size};
}

[[gnu::always_inline]] inline fs::Result<std::size_t> read_file(OpenFile& file, fs::Offset offset,
                                                                fs::Bytes buffer) {
    if (std::size_t count = 0; file.tray.reads() && transfer_mode == fs::Mode::automatic &&
                               file.tray.read(file.handle, offset, buffer, count)) {
        return count;
    }
    return file.handle.read(offset, buffer, transfer_mode);
}

Result<std::size_t> read_other(OpenFile* file, fs::Bytes buffer) {
    if (file == nullptr || !file->readable()) {
        return fail(EBADF);
    }
    if (file->stream != nullptr) {
        return read_stream(*file, buffer);
    }
    if (file->kind() == Kind::file) {
        const std::size_t count = TRY(read_file(*file, file->position, buffer));
        file->position += count;
        return count;
    }
    if (file->kind() == Kind::directory) {
        return fail(EISDIR);
    }
    if (file->is_console()) {
        return read_console(buffer, (file->flags() & O_NONBLOCK) == 0);
    }
    if (file->kind() == Kind::null) {
        return 0;
    }
    if (file->kind() == Kind::random) {
        return read_entropy(buffer);
    }
    std::fill(buffer.begin(), buffer.end(), std::byte{0});
    return buffer.size();
}

[[gnu::noinline]] fs::Result<std::size_t> append_by_call(OpenFile& file, fs::ConstBytes data,
                                                         fs::Offset& position) {
    if (data.empty()) {
        return 0;
    }
    const fs::Written written = TRY(file.handle.append(data, transfer_mode));
    position = written.offset + written.length;
    return written.length;
}

[[gnu::always_inline]] inline fs::Result<std::size_t>
write_file(OpenFile& file, fs::ConstBytes data, fs::Offset& position) {
    const bool at_end = (file.flags() & O_APPEND) != 0;
    if (file.tray.may_append(file.handle, position, at_end) &&
        transfer_mode == fs::Mode::automatic &&
        TRY(file.tray.append(file.handle, position, at_end, data))) {
        return data.size();
    }
    if (at_end) {
        return append_by_call(file, data, position);
    }
    const auto count = file.handle.write(position, data, transfer_mode);
    position += count.value_or(0);
    return count;
}

Result<std::size_t> write_other(OpenFile* file, fs::ConstBytes data, fs::Offset* position) {
    using Output = task::console::Stream;
    if (file == nullptr || !file->writable()) {
        return fail(EBADF);
    }
    if (file->stream != nullptr) {
        return write_stream(*file, data);
    }
    if (file->kind() == Kind::file) {
        const std::size_t count =
            TRY(write_file(*file, data, position == nullptr ? file->position : *position));
        if ((file->flags() & O_SYNC) != 0) {
            TRY(file->handle.flush());
            TRY(file->tray.take_failure());
        }
        return count;
    }
    if (file->kind() == Kind::full) {
        return fail(ENOSPC);
    }
    if (file->is_console()) {
        TRY(task::console::write(file->kind() == Kind::console ? Output::output : Output::error,
                                 data));
    }
    return data.size();
}

[[gnu::noinline]] ssize_t read_in_turn(OpenFile* file, fs::Bytes buffer) {
    return file == nullptr
               ? set_errno(EBADF)
               : to_c(with_position(*file, 0, [&] { return read_other(file, buffer); }));
}

[[gnu::noinline]] ssize_t write_in_turn(OpenFile* file, fs::ConstBytes data) {
    const auto write = [&] { return write_other(file, data, nullptr); };
    return file == nullptr ? set_errno(EBADF) : to_c(with_position(*file, data.size(), write));
}

bool is_sequential(const OpenFile& file) {
    return file.is_console() || file.stream != nullptr;
}

Result<void> check_offset(const OpenFile* file, off_t offset) {
    if (offset < 0) {
        return fail(EINVAL);
    }
    return file != nullptr && is_sequential(*file) ? fail(ESPIPE) : Result<void>();
}

[[gnu::noinline]] ssize_t pread_other(OpenFile* file, fs::Bytes buffer, off_t offset) {
    const auto usable = check_offset(file, offset);
    return usable ? to_c(read_other(file, buffer)) : to_c(usable);
}

[[gnu::noinline]] ssize_t pwrite_other(OpenFile* file, fs::ConstBytes data, off_t offset) {
    auto position = static_cast<fs::Offset>(offset);
    const auto usable = check_offset(file, offset);
    return usable ? to_c(write_other(file, data, &position)) : to_c(usable);
}

ssize_t advance(OpenFile& file, const fs::Result<std::size_t>& count) {
    file.position += count.value_or(0);
    return to_c(count);
}

// Where a server doesn't tell of holes, or the app may not read, all of a file is data.
[[gnu::noinline]] Result<off_t> find_data_or_hole(int descriptor, off_t offset, int whence) {
    Subject file(descriptor);
    if (offset < 0) {
        return fail(ENXIO);
    }
    if (const auto reader = file.open(fs::read_rights)) {
        const auto sought = (*reader)->ask(fs::call::Seek{
            .offset = static_cast<fs::Offset>(offset),
            .wanted = whence == SEEK_DATA ? protocol::seek_data : protocol::seek_hole});
        if (sought || (sought.error() != fs::Error::not_supported &&
                       sought.error() != fs::Error::access_denied)) {
            return TRY(sought).found;
        }
    }
    const auto size = static_cast<off_t>(TRY(file.attributes()).size);
    return offset < size ? Result<off_t>(whence == SEEK_DATA ? offset : size) : fail(ENXIO);
}

[[gnu::always_inline]] inline Result<off_t> seek_alone(int descriptor, off_t offset, int whence) {
    OpenFile* file = descriptors[descriptor];
    if (whence < SEEK_SET || whence > SEEK_HOLE) {
        return fail(EINVAL);
    }
    if (!file->handle.is_open()) {
        return is_sequential(*file) ? fail(ESPIPE) : Result<off_t>(0);
    }
    fs::Offset base = whence == SEEK_CUR ? file->position : 0;
    if (whence == SEEK_END) {
        const std::optional<fs::Offset> size = file->tray.size();
        base = size ? *size : TRY(file->handle.attributes()).size;
    } else if (whence == SEEK_DATA || whence == SEEK_HOLE) {
        offset = TRY(file->kind() == Kind::file ? find_data_or_hole(descriptor, offset, whence)
                                                : fail(EINVAL));
    }
    if (__builtin_add_overflow(base, offset, &offset) || offset < 0) {
        return fail(EINVAL);
    }
    file->position = static_cast<fs::Offset>(offset);
    return offset;
}

[[gnu::noinline]] Result<off_t> seek_in_turn(int descriptor, off_t offset, int whence) {
    OpenFile* file = TRY(file_of(descriptor));
    return with_position(*file, 0, [=] { return seek_alone(descriptor, offset, whence); });
}

[[gnu::always_inline]] inline Result<off_t> seek(int descriptor, off_t offset, int whence) {
    const OpenFile* file = find_file(descriptor);
    if (file == nullptr || file->shared() != 0) [[unlikely]] {
        return seek_in_turn(descriptor, offset, whence);
    }
    return seek_alone(descriptor, offset, whence);
}

// Stops at the first piece that falls short. An error after some bytes shows at the next call.
template <typename Transfer>
Result<std::size_t> each_piece(std::span<const iovec> pieces, Transfer transfer) {
    std::size_t total = 0;
    for (const iovec& piece : pieces) {
        const Result<std::size_t> moved = transfer(bytes_at(piece.iov_base, piece.iov_len));
        if (!moved) {
            return total > 0 ? Result<std::size_t>(total) : moved;
        }
        total += *moved;
        if (*moved < piece.iov_len) {
            break;
        }
    }
    return total;
}

Result<std::size_t> read_pieces(int descriptor, const iovec* first, int count) {
    OpenFile* file = TRY(file_of(descriptor));
    if (!file->readable() || count < 0) {
        return fail(count < 0 ? EINVAL : EBADF);
    }
    const std::span pieces(first, static_cast<std::size_t>(count));
    if (file->stream != nullptr) {
        return read_stream(*file, pieces);
    }
    if (file->is_console()) { // it waits only for the first byte
        bool waits = (file->flags() & O_NONBLOCK) == 0;
        return each_piece(pieces, [&](fs::Bytes piece) {
            return read_console(piece, std::exchange(waits, waits && piece.empty()));
        });
    }
    return with_position(*file, 0, [&] {
        return each_piece(pieces, [&](fs::Bytes piece) { return read_other(file, piece); });
    });
}

// As one write, so that no other program's append gets between the pieces.
Result<std::size_t> append_pieces(OpenFile* file, std::span<const iovec> pieces, std::size_t size) {
    const std::unique_ptr<std::byte[]> joined(new (std::nothrow) std::byte[size]);
    if (joined == nullptr) {
        return fail(ENOMEM);
    }
    std::byte* end = joined.get();
    for (const iovec& piece : pieces) {
        end = std::ranges::copy(bytes_at(piece.iov_base, piece.iov_len), end).out;
    }
    return write_other(file, {joined.get(), size}, nullptr);
}

Result<std::size_t> write_pieces(int descriptor, const iovec* first, int count) {
    OpenFile* file = TRY(file_of(descriptor));
    if (!file->writable() || count < 0) {
        return fail(count < 0 ? EINVAL : EBADF);
    }
    const std::span pieces(first, static_cast<std::size_t>(count));
    if (file->stream != nullptr) {
        return write_stream(*file, pieces);
    }
    std::size_t size = 0;
    for (const iovec& piece : pieces) {
        if (__builtin_add_overflow(size, piece.iov_len, &size)) {
            return fail(EINVAL);
        }
    }
    return with_position(*file, size, [&] {
        if ((file->flags() & O_APPEND) != 0 && size <= largest_whole_append) {
            return append_pieces(file, pieces, size);
        }
        return each_piece(pieces,
                          [&](fs::Bytes piece) { return write_other(file, piece, nullptr); });
    });
}

[[gnu::always_inline]] inline ssize_t read_at(int descriptor, void* buffer, size_t size,
                                              off_t offset) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->reads_plainly() || offset < 0) [[unlikely]] {
        return pread_other(file, bytes_at(buffer, size), offset);
    }
    return to_c(read_file(*file, offset, bytes_at(buffer, size)));
}

[[gnu::always_inline]] inline ssize_t write_at(int descriptor, const void* data, size_t size,
                                               off_t offset) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->writes_plainly() || offset < 0) [[unlikely]] {
        return pwrite_other(file, bytes_at(data, size), offset);
    }
    auto position = static_cast<fs::Offset>(offset);
    return to_c(write_file(*file, bytes_at(data, size), position));
}

[[gnu::always_inline]] inline ssize_t read_on(int descriptor, void* buffer, size_t size) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->reads_alone()) [[unlikely]] {
        return read_in_turn(file, bytes_at(buffer, size));
    }
    return advance(*file, read_file(*file, file->position, bytes_at(buffer, size)));
}

[[gnu::always_inline]] inline ssize_t write_on(int descriptor, const void* data, size_t size) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->writes_alone()) [[unlikely]] {
        return write_in_turn(file, bytes_at(data, size));
    }
    return to_c(write_file(*file, bytes_at(data, size), file->position));
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

ssize_t pread(int descriptor, void* buffer, size_t size, off_t offset) {
    return on_descriptor<read_at>(descriptor, buffer, size, offset);
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
    return on_descriptor<write_at>(descriptor, data, size, offset);
}

ssize_t read(int descriptor, void* buffer, size_t size) {
    return on_descriptor<read_on>(descriptor, buffer, size);
}

ssize_t write(int descriptor, const void* data, size_t size) {
    return on_descriptor<write_on>(descriptor, data, size);
}

ssize_t readv(int descriptor, const iovec* pieces, int count) {
    return to_c(guarded<read_pieces>(descriptor, pieces, count));
}

ssize_t writev(int descriptor, const iovec* pieces, int count) {
    return to_c(guarded<write_pieces>(descriptor, pieces, count));
}

off_t lseek(int descriptor, off_t offset, int whence) {
    return to_c(on_descriptor<seek>(descriptor, offset, whence));
}

int isatty(int descriptor) {
    const task::Guard guard;
    const OpenFile* file = find_file(descriptor);
    if (file != nullptr && file->is_console() && console_is_terminal()) {
        return 1;
    }
    set_errno(file == nullptr ? EBADF : ENOTTY);
    return 0;
}
}
