// The calls that set a file's size or give it storage, or make it durable.
#include <baklava.h>
#include <unistd.h>

#include "libfs/client/posix/paths.h"

namespace posix {
namespace {

Result<void> resize(int descriptor, off_t size) {
    OpenFile* file = TRY(file_of(descriptor));
    if (size < 0 || file->kind() != Kind::file || !file->writable()) {
        return fail(EINVAL);
    }
    return file->handle.resize(size);
}

Result<void> resize(const char* path, off_t size) {
    Location location;
    TRY(location.resolve(AT_FDCWD, path));
    if (size < 0 || location.device()) {
        return fail(EINVAL);
    }
    auto opened = location.open(fs::write_rights);
    if (location.device() || (!opened && opened.error() == fs::Error::nothing_there)) {
        return fail(EINVAL);
    }
    fs::Handle handle = TRY(std::move(opened)).handle;
    TRY(handle.resize(size));
    return handle.close();
}

// On a volume without holes, growing a file gives it storage.
Result<void> allocate_by_growing(fs::Handle& file, fs::Offset end) {
    if ((TRY(file.ask(fs::call::Features{})).flags & protocol::volume_has_holes) != 0) {
        return fail(ENOTSUP);
    }
    return TRY(file.attributes()).size < end ? file.resize(end) : fs::Result<void>();
}

Result<void> allocate(int descriptor, int mode, off_t start, off_t size) {
    OpenFile* file = TRY(file_of(descriptor));
    if (start < 0 || size <= 0) {
        return fail(EINVAL);
    }
    const bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    if (mode != 0 && mode != FALLOC_FL_KEEP_SIZE && !punches) {
        return fail(ENOTSUP);
    }
    if (!file->writable() || file->kind() != Kind::file) {
        return fail(file->writable() ? ENODEV : EBADF);
    }
    const auto offset = static_cast<fs::Offset>(start);
    const auto length = static_cast<fs::Offset>(size);
    if (offset + length > INT64_MAX) {
        return fail(EFBIG);
    }
    if (punches) {
        TRY(file->handle.ask(fs::call::Punch{.offset = offset, .length = length}));
        return {};
    }
    const auto allocated = file->handle.ask(
        fs::call::Allocate{.offset = offset,
                           .length = length,
                           .flags = mode == 0 ? 0 : protocol::allocate_keeps_size});
    if (!allocated && allocated.error() == fs::Error::not_supported && mode == 0) {
        return allocate_by_growing(file->handle, offset + length);
    }
    TRY(allocated);
    return {};
}

Result<void> flush(int descriptor) {
    OpenFile* file = TRY(file_of(descriptor));
    if (!file->handle.is_open()) {
        return fail(EINVAL);
    }
    const fs::Result<void> flushed = file->handle.flush();
    TRY(file->tray.take_failure());
    return flushed;
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

int ftruncate(int descriptor, off_t size) {
    const task::Guard guard;
    return to_c(resize(descriptor, size));
}
int truncate(const char* path, off_t size) {
    const task::Guard guard;
    return to_c(resize(path, size));
}

int fallocate(int descriptor, int mode, off_t offset, off_t length) {
    const task::Guard guard;
    return to_c(allocate(descriptor, mode, offset, length));
}

int posix_fallocate(int descriptor, off_t offset, off_t length) {
    const task::Guard guard;
    const auto allocated = allocate(descriptor, 0, offset, length);
    return allocated ? 0 : allocated.error().value;
}

int fsync(int descriptor) {
    const task::Guard guard;
    return to_c(flush(descriptor));
}
int fdatasync(int descriptor) {
    return fsync(descriptor);
}

int baklava_sync() {
    const task::Guard guard;
    return to_c(root().flush());
}
int syncfs(int descriptor) {
    return file_of(descriptor) ? baklava_sync() : set_errno(EBADF);
}
void sync() {
    baklava_sync();
}
}
