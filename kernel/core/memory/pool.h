// The kernel's memory: single pages from one range that the loader set aside.
#pragma once

#include <new>

#include "kernel/core/machine/x86.h"

namespace kernel {

inline Word physical_address(const void* pointer) {
    return Word(pointer) - KERNEL_BASE;
}
template <typename T>
T* at_physical(Word address) {
    return reinterpret_cast<T*>(address + KERNEL_BASE);
}

/// A pointer in 32 bits: all kernel addresses are in the top 2 GiB.
template <typename T>
class ShortPointer {
public:
    ShortPointer() = default;
    ShortPointer(T* pointer) : low_(std::int32_t(Word(pointer))) {}  // NOLINT(*-explicit-*)
    operator T*() const { return reinterpret_cast<T*>(Word(low_)); } // NOLINT(*-explicit-*)

private:
    std::int32_t low_;
};

namespace pool {

void initialize(Word physical_start, Word physical_end);

[[nodiscard]] Word total_pages();
[[nodiscard]] Word free_pages();

/// A page of zeros, or null when none is left.
[[nodiscard]] void* allocate();
void release(void* page);

template <typename T>
[[nodiscard]] T* create() {
    static_assert(sizeof(T) <= l4::page_size);
    void* page = allocate();
    return page == nullptr ? nullptr : new (page) T;
}

} // namespace pool
} // namespace kernel
