// The C face of fs::Ring. A request holds its open file as a descriptor would.
#include "libfs/client/ring.h"

#include <baklava.h>

#include "libfs/client/posix/descriptors.h"

static_assert(BAKLAVA_RING_DEPTH == fs::Ring::depth);

struct baklava_ring : fs::Ring {}; // NOLINT(readability-identifier-naming): a C name

namespace posix {
namespace {

int hold_for(OpenFile& file, const fs::Result<void>& added) {
    if (!added) [[unlikely]] {
        return set_errno(EAGAIN);
    }
    ++file.references;
    return 0;
}

[[gnu::cold]] int refuse(const OpenFile* file, bool (OpenFile::*allowed)() const) {
    return set_errno(file == nullptr || !(file->*allowed)() ? EBADF : EINVAL);
}

// Gives the error of closing the file, if this was its last use.
[[gnu::cold]] Result<void> close_file(OpenFile* file) {
    ++file->references;
    return release(file);
}

int collect(fs::Ring& ring, baklava_completion* next, int limit, fs::Ring::Wait wait) {
    if (limit < 0) {
        return set_errno(EINVAL);
    }
    const auto store = [&next](fs::Ring::Tag tag, const fs::Result<std::size_t>& count) {
        *next = {tag.number, count ? static_cast<ssize_t>(*count) : -errno_of(count.error())};
        auto* file = static_cast<OpenFile*>(tag.context);
        if (--file->references == 0) [[unlikely]] {
            if (const auto closed = close_file(file); !closed) {
                next->result = -closed.error().value;
            }
        }
        ++next;
    };
    return static_cast<int>(ring.collect(limit, wait, store));
}

[[gnu::always_inline]] inline int add_read(int descriptor, baklava_ring* ring, void* buffer,
                                           size_t size, off_t offset, uint64_t tag) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->reads_plainly() || offset < 0) [[unlikely]] {
        return refuse(file, &OpenFile::readable);
    }
    const fs::Bytes bytes(static_cast<std::byte*>(buffer), size);
    return hold_for(*file, ring->read(file->handle, offset, bytes, {tag, file}));
}

[[gnu::always_inline]] inline int add_write(int descriptor, baklava_ring* ring, const void* data,
                                            size_t size, off_t offset, uint64_t tag) {
    OpenFile* file = find_file(descriptor);
    if (file == nullptr || !file->writes_plainly() || (file->flags() & O_APPEND) != 0 || offset < 0)
        [[unlikely]] {
        return refuse(file, &OpenFile::writable);
    }
    const fs::ConstBytes bytes(static_cast<const std::byte*>(data), size);
    return hold_for(*file, ring->write(file->handle, offset, bytes, {tag, file}));
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

baklava_ring* baklava_ring_open() {
    const task::Guard guard;
    return new baklava_ring;
}

void baklava_ring_close(baklava_ring* ring) {
    const task::Guard guard;
    std::array<baklava_completion, BAKLAVA_RING_DEPTH> unwanted{};
    collect(*ring, unwanted.data(), unwanted.size(), fs::Ring::Wait::yes);
    delete ring;
}

int baklava_ring_register(baklava_ring* ring, void* pages, size_t size, int use) {
    const task::Guard guard;
    if (use != BAKLAVA_READ_INTO && use != BAKLAVA_WRITE_FROM) {
        return set_errno(EINVAL);
    }
    using Use = fs::Ring::Use;
    return to_c(ring->register_buffer({static_cast<std::byte*>(pages), size},
                                      use == BAKLAVA_READ_INTO ? Use::read_into : Use::write_from));
}

int baklava_ring_read(baklava_ring* ring, int descriptor, void* buffer, size_t size, off_t offset,
                      uint64_t tag) {
    return on_descriptor<add_read>(descriptor, ring, buffer, size, offset, tag);
}

int baklava_ring_write(baklava_ring* ring, int descriptor, const void* data, size_t size,
                       off_t offset, uint64_t tag) {
    return on_descriptor<add_write>(descriptor, ring, data, size, offset, tag);
}

void baklava_ring_submit(baklava_ring* ring) {
    const task::Guard guard;
    ring->submit();
}

int baklava_ring_poll(baklava_ring* ring, baklava_completion* completions, int limit) {
    const task::Guard guard;
    return collect(*ring, completions, limit, fs::Ring::Wait::no);
}

int baklava_ring_wait(baklava_ring* ring, baklava_completion* completions, int limit) {
    const task::Guard guard;
    return collect(*ring, completions, limit, fs::Ring::Wait::yes);
}
}
