// mmap and its kin. libfs/client/file_mapping.h has the paging.
#include <sys/mman.h>
#include <task/guard.h>
#include <task/memory.h>
#include <task/startup.h>
#include <task/task.h>
#include <unistd.h>

#include <cstdlib>

#include "libfs/client/file_mapping.h"
#include "libfs/client/posix/descriptors.h"
#include "libfs/client/recovery/lockout.h"

namespace posix {
namespace {

struct Map {
    std::unique_ptr<fs::FileMapping> mapping;
    OpenFile* file; // stays open, as the mapping's handle is a child of its own
};

// Never destroyed: a program may use its maps until its last destructor has run.
std::vector<Map>& maps() {
    static auto* const all = new std::vector<Map>;
    return *all;
}

Result<fs::Bytes> pages_at(void* start, std::size_t size) {
    if (reinterpret_cast<std::uintptr_t>(start) % task::page_size != 0 || size >= fs::max_offset) {
        return fail(EINVAL);
    }
    return fs::Bytes(static_cast<std::byte*>(start), task::round_up(size, task::page_size));
}

bool overlaps(fs::Bytes one, fs::Bytes other) {
    return std::less()(one.data(), other.data() + other.size()) &&
           std::less()(other.data(), one.data() + one.size());
}

void drop_all_copies() {
    for (const Map& map : maps()) {
        map.mapping->drop_copies();
    }
}

Result<fs::Handle> handle_for(const OpenFile& file, fs::FileMapping::Access access) {
    if (file.kind() != Kind::file && file.kind() != Kind::zero) {
        return fail(ENODEV);
    }
    const bool writes = access.shared && access.writable;
    if (!file.readable() || (writes && !file.writable())) {
        return fail(EACCES);
    }
    if (file.kind() == Kind::zero) {
        return fs::Handle();
    }
    return TRY(file.handle.open("", fs::read_rights | (writes ? protocol::right_write : 0))).handle;
}

Result<void*> map(std::size_t size, int protection, int flags, int descriptor, off_t offset) {
    const int sharing = flags & (MAP_SHARED | MAP_PRIVATE);
    if (size == 0 || offset < 0 || offset % task::page_size != 0 ||
        (sharing != MAP_SHARED && sharing != MAP_PRIVATE)) {
        return fail(EINVAL);
    }
    if ((flags & MAP_FIXED) != 0 || (protection & PROT_EXEC) != 0) {
        return fail(ENOTSUP);
    }
    if (size >= fs::max_offset || static_cast<fs::Offset>(offset) >= fs::max_offset) {
        return fail(size >= fs::max_offset ? ENOMEM : EOVERFLOW);
    }
    const fs::FileMapping::Access access{protection != PROT_NONE, (protection & PROT_WRITE) != 0,
                                         sharing == MAP_SHARED};
    OpenFile* file = (flags & MAP_ANONYMOUS) != 0 ? nullptr : TRY(file_of(descriptor));
    auto mapping =
        TRY(fs::FileMapping::create(file != nullptr ? TRY(handle_for(*file, access)) : fs::Handle(),
                                    offset, task::round_up(size, task::page_size), access));
    if (file != nullptr) {
        ++file->references;
    }
    fs::Lockout::after_lifting = drop_all_copies;
    return maps().emplace_back(std::move(mapping), file).mapping->bytes().data();
}

Result<void> unmap(void* start, std::size_t size) {
    const fs::Bytes range = TRY(pages_at(start, size));
    if (range.empty()) {
        return fail(EINVAL);
    }
    Result<void> result;
    for (auto map = maps().begin(); map != maps().end();) {
        if (const auto removed = map->mapping->remove(range); !removed) {
            result = std::unexpected(removed.error());
        }
        if (!map->mapping->all_removed()) {
            ++map;
            continue;
        }
        OpenFile* file = map->file;
        if (const auto closed = map->mapping->close(); !closed) {
            result = std::unexpected(closed.error());
        }
        map = maps().erase(map);
        const auto released = file != nullptr ? release(file) : Result<void>();
        result = result ? released : result;
    }
    return result;
}

Result<void> synchronise(void* start, std::size_t size, int flags) {
    const fs::Bytes range = TRY(pages_at(start, size));
    if ((flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) != 0 ||
        (flags & (MS_ASYNC | MS_SYNC)) == (MS_ASYNC | MS_SYNC)) {
        return fail(EINVAL);
    }
    bool found = range.empty();
    for (const Map& map : maps()) {
        if (overlaps(map.mapping->bytes(), range)) {
            found = true;
            TRY(map.mapping->write_back(range));
            TRY((flags & MS_SYNC) != 0 ? map.mapping->flush() : fs::Result<void>());
        }
    }
    return found ? Result<void>() : fail(ENOMEM);
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

void task_before_exit() {
    for (const Map& map : maps()) {
        if (map.mapping->take_lost_stores()) {
            task::report("changes to a mapped file were lost with the program's locks");
            _exit(EXIT_FAILURE);
        }
    }
}

void* mmap(void* /*hint*/, size_t size, int protection, int flags, int descriptor, off_t offset) {
    const task::Guard guard;
    void* start = to_c(map(size, protection, flags, descriptor, offset));
    return start != nullptr ? start : MAP_FAILED;
}

int munmap(void* start, size_t size) {
    const task::Guard guard;
    return to_c(unmap(start, size));
}

int msync(void* start, size_t size, int flags) {
    const task::Guard guard;
    return to_c(synchronise(start, size, flags));
}
}
