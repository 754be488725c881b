// How much of malloc's memory is in use. It needs only the C library, so the root task can ask too.
#pragma once

#include <sys/reent.h>

#include <cstddef>

namespace task {
namespace detail {

// What newlib's allocator really returns: its <malloc.h> declares the same fields as size_t.
struct HeapCounts {
    unsigned before[7];
    unsigned in_use;
    unsigned after[2];
};

HeapCounts heap_counts(_reent* context) asm("_mallinfo_r");

// malloc takes those that `delete` keeps for the next `new` to be in use.
void free_spare_blocks();

} // namespace detail

inline std::size_t heap_bytes_in_use() {
    detail::free_spare_blocks();
    return detail::heap_counts(_REENT).in_use;
}

} // namespace task
