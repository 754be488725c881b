// Reading, writing and seeking. An ordinary file goes straight to its tray or its handle; all else
// takes the functions that are kept out of line.
#include <sys/uio.h>
#include <task/console.h>
#include <unistd.h>

#include <algorithm>

#include "libfs/client/posix/attributes.h"
#include "libfs/client/posix/console.h"
#include "libfs/client/posix/unix/entropy.h"

namespace posix {
namespace {

fs::Bytes bytes_at(void* start, std::size_t size) {
    return {static_cast<std::byte*>(start), size};
}

fs::ConstBytes bytes_at(const void* start, std::size_t size) {
    return {static_cast<const std::byte*>(start), size};
}

Result<std::size_t> read_other(const OpenFile* file, fs::Bytes buffer) {
    if (file == nullptr || !file->readable()) {
        return fail(EBADF);
    }
    if (file->kind() == Kind::directory) {
        return fail(EISDIR);
    }
    if (file->is_console()) {
        return read_console(buffer);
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

[[gnu::always_inline]] inline fs::Result<std::size_t> read_file(OpenFile& file, fs::Offset offset,
                                                                fs::Bytes buffer) {
    if (std::size_t count = 0; file.tray.reads() && transfer_mode == fs::Mode::automatic &&
                               file.tray.read(file.handle, offset, buffer, count)) {
        return count;
    }
    return file.handle.read(offset, buffer, transfer_mode);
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
    using task::console::Stream;
    if (file == nullptr || !file->writable()) {
        return fail(EBADF);
    }
    if (file->kind() == Kind::file) { // with O_SYNC
        const std::size_t count =
            TRY(write_file(*file, data, position == nullptr ? file->position : *position));
        TRY(file->handle.flush());
        TRY(file->tray.take_failure());
        return count;
    }
    if (file->kind() == Kind::full) {
        return fail(ENOSPC);
    }
    if (file->is_console()) {
        TRY(task::console::write(file->kind() == Kind::console ? Stream::output : Stream::error,
                                 data));
    }
    return data.size();
}

Result<void> check_offset(const OpenFile* file, off_t offset) {
    if (offset < 0) {
        return fail(EINVAL);
    }
    return file != nullptr && file->is_console() ? fail(ESPIPE) : Result<void>();
}

[[gnu::noinline]] ssize_t pread_other(const OpenFile* file, fs::Bytes buffer, off_t offset) {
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

[[gnu::always_inline]] inline Result<off_t> seek(int descriptor, off_t offset, int whence) {
    OpenFile* file = TRY(file_of(descriptor));
    if (whence < SEEK_SET || whence > SEEK_HOLE) {
        return fail(EINVAL);
    }
    if (!file->handle.is_open()) {
        return file->is_console() ? fail(ESPIPE) : Result<off_t>(0);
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

// Stops at the first piece that falls short. An error after some bytes shows at the next call.
template <typename Transfer>
ssize_t each_piece(int descriptor, const iovec* pieces, int count, Transfer transfer) {
    if (count < 0) {
        return set_errno(EINVAL);
    }
    ssize_t total = 0;
    for (const iovec& piece : std::span(pieces, static_cast<std::size_t>(count))) {
        const ssize_t moved = transfer(descriptor, piece.iov_base, piece.iov_len);
        if (moved < 0) {
            return total > 0 ? total : -1;
        }
        total += moved;
        if (static_cast<std::size_t>(moved) < piece.iov_len) {
            break;
        }
    }
    return total;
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
    if (file == nullptr || !file->reads_plainly()) [[unlikely]] {
        return to_c(read_other(file, bytes_at(buffer, size)));
    }
    return advance(*file, read_file(*file, file->position, bytes_at(buffer, size)));
}

[[gnu::always_inline]] inline ssize_t write_on(int descriptor, const void* data, size_t size) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->writes_plainly()) [[unlikely]] {
        return to_c(write_other(file, bytes_at(data, size), nullptr));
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
    const task::Guard guard;
    return each_piece(descriptor, pieces, count, read);
}

ssize_t writev(int descriptor, const iovec* pieces, int count) {
    const task::Guard guard;
    return each_piece(descriptor, pieces, count, write);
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
