// In place of newlib's, which may give narrower fields than <malloc.h> declares.
#include <task/heap.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

// After <cstdlib>, whose declarations it repeats without their noexcept.
#include <malloc.h>

// Weak, since newlib's shares an object with other functions.
extern "C" [[gnu::weak]] struct mallinfo mallinfo() {
    using task::detail::HeapCounts;
    constexpr std::size_t fields = sizeof(HeapCounts) / sizeof(HeapCounts::Count);
    const auto counts =
        std::bit_cast<std::array<HeapCounts::Count, fields>>(task::detail::heap_counts(_REENT));
    std::array<std::size_t, fields> wide{};
    std::copy(counts.begin(), counts.end(), wide.begin());
    return std::bit_cast<struct mallinfo>(wide);
}
