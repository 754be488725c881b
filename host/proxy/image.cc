#include "host/proxy/image.h"

#include <fcntl.h>
#include <sys/uio.h>

namespace proxy {
namespace {

// Nothing moves only if the image has shrunk.
template <typename Span, typename Call>
Result<> move_all(fs::Offset offset, Span bytes, Call call) {
    while (!bytes.empty()) {
        const ssize_t count = call(bytes.data(), bytes.size(), off_t(offset));
        if (count <= 0) {
            return fail(count < 0 ? errno : EIO);
        }
        bytes = bytes.subspan(count);
        offset += count;
    }
    return {};
}

} // namespace

Image::Image(Descriptor file)
    : file_(std::move(file)), size_(must(lseek(file_.get(), 0, SEEK_END), "the image")),
      read_only_((fcntl(file_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) {}

Result<> Image::read(fs::Offset offset, fs::Bytes buffer) const {
    if (!contains({offset, buffer.size()})) {
        return fail(ERANGE);
    }
    return move_all(offset, buffer, [this](auto... piece) { return pread(file_.get(), piece...); });
}

Result<> Image::read_cached(fs::Offset offset, fs::Bytes buffer) const {
    if (!contains({offset, buffer.size()})) {
        return fail(ERANGE);
    }
    return move_all(offset, buffer, [this](std::byte* data, std::size_t size, off_t at) {
        const iovec piece{data, size};
        return preadv2(file_.get(), &piece, 1, at, RWF_NOWAIT);
    });
}

Result<> Image::write(fs::Offset offset, fs::ConstBytes data) const {
    if (read_only_ || !contains({offset, data.size()})) {
        return fail(read_only_ ? EROFS : ERANGE);
    }
    return move_all(offset, data, [this](auto... piece) { return pwrite(file_.get(), piece...); });
}

Result<> Image::flush() const {
    return read_only_ || fdatasync(file_.get()) == 0 ? Result<>() : fail(errno);
}

} // namespace proxy
