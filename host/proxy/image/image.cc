#include "host/proxy/image/image.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "host/proxy/system/process.h"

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

Image::Image(Descriptor file, std::string path)
    : file_(std::move(file)), path_(std::move(path)),
      size_(file_.is_open() ? must(lseek(file_.get(), 0, SEEK_END), "the image") : 0),
      read_only_(!file_.is_open() || (fcntl(file_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) {
    struct stat status{};
    is_transient_ =
        fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0;
    if (!read_only_) { // if the user has no watch left, only a cut is noticed, and only in the end
        watch_ = Descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
        inotify_add_watch(watch_.get(), file_.path().c_str(), IN_MODIFY);
    }
}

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

Result<fs::Offset> Image::send(fs::Extent extent, const Descriptor& to, fs::Offset offset) const {
    if (!contains(extent) || lseek(to.get(), off_t(offset), SEEK_SET) < 0) {
        return fail(ERANGE);
    }
    auto from = off_t(extent.offset);
    const ssize_t count = sendfile(to.get(), file_.get(), &from, extent.length);
    return count > 0 ? Result<fs::Offset>(count) : fail(count < 0 ? errno : EIO);
}

Result<> Image::write(fs::Offset offset, fs::ConstBytes data) {
    if (read_only_ || !contains({offset, data.size()})) {
        return fail(read_only_ ? EROFS : ERANGE);
    }
    look_for_others();
    if (is_spoiled_) {
        return fail(ESTALE);
    }
    is_written_ = true;
    const Result<> written =
        move_all(offset, data, [this](auto... piece) { return pwrite(file_.get(), piece...); });
    static_cast<void>(read_available(watch_));
    if (written || !is_lack_of_space(written.error())) {
        return written;
    }
    // Zeros need no room in a sparse image. A format writes such where it has given a reserve back.
    std::vector<std::byte> held(data.size());
    return read(offset, held) && std::ranges::equal(held, data) ? Result<>() : written;
}

void Image::bound(fs::Offset size) {
    bound_ = bound_.value_or(std::min(size, fs::max_offset));
}

// Taking the room now means that a full disk refuses growth, and no write of a table later on.
Result<> Image::resize(fs::Offset size) {
    if (read_only_ || !bound_ || size > std::max(*bound_, size_.load())) {
        return fail(EPERM);
    }
    look_for_others();
    if (is_spoiled_) {
        return fail(ESTALE);
    }
    is_written_ = true;
    int error = EOPNOTSUPP;
    if (size > size_) {
        error = fallocate(file_.get(), 0, off_t(size_), off_t(size - size_)) == 0 ? 0 : errno;
    }
    if (error == EOPNOTSUPP) {
        error = ftruncate(file_.get(), off_t(size)) == 0 ? 0 : errno;
    } else if (error != 0 && ftruncate(file_.get(), off_t(size_)) != 0) { // it may have got some
        error = errno;
    }
    static_cast<void>(read_available(watch_));
    if (error != 0) {
        return fail(error);
    }
    size_ = size;
    return {};
}

Result<> Image::flush() {
    if (!read_only_ && !is_transient_ && fdatasync(file_.get()) != 0) {
        flush_error_ = errno;
    }
    return flush_error_ == 0 ? Result<>() : fail(flush_error_);
}

void Image::look_for_others() {
    is_spoiled_ = !read_available(watch_).empty() || is_spoiled_;
}

// An image that has only moved has lost nothing.
std::optional<std::string> Image::misplacement() const {
    if (!read_only_ && fs::Offset(lseek(file_.get(), 0, SEEK_END)) < size_) {
        return "the image was cut while it was mounted";
    }
    struct stat ours{};
    struct stat named{};
    if (!is_written_ || is_transient_ || fstat(file_.get(), &ours) != 0 || !S_ISREG(ours.st_mode)) {
        return std::nullopt;
    }
    const bool is_replaced = stat(path_.c_str(), &named) == 0 &&
                             (named.st_dev != ours.st_dev || named.st_ino != ours.st_ino);
    if (!is_replaced && ours.st_nlink != 0) {
        return std::nullopt;
    }
    std::error_code ignored;
    return std::string("the image was ") + (is_replaced ? "replaced" : "removed") +
           " while it was mounted; the changes went to " +
           std::filesystem::read_symlink(file_.path(), ignored).string();
}

std::string describe_failure(std::string_view verb, int error) {
    return is_lack_of_space(error)
               ? "the disk that holds the image is full: " + describe(error)
               : "cannot " + std::string(verb) + " the image: " + describe(error);
}

} // namespace proxy
