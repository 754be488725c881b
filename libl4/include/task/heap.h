// How much of malloc's memory is in use. It needs only the C library, so the root task can ask too.
#pragma once

#include <sys/reent.h>

#include <cstddef>
#include <type_traits>

namespace task {
namespace detail {

// What newlib's allocator really returns. Its <malloc.h> has size_t, which is true only from 4.5.
struct HeapCounts {
    using Count = std::conditional_t < (__NEWLIB__ * 100) + __NEWLIB_MINOR__<405, unsigned, size_t>;

    Count before[7];
    Count in_use;
    Count after[2];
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
