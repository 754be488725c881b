// What the loader and the kernel agree on, beyond the KIP's public fields.
#pragma once

#include <l4/kip.h>

namespace boot {

/// The kernel's pool is the reserved memory descriptor with this subtype.
inline constexpr unsigned pool_subtype = 1;
/// The kernel reaches only physical memory below this.
inline constexpr l4::Word pool_limit = l4::Word{256} << 20;
/// The pool is made of large pages.
inline constexpr l4::Word pool_alignment = l4::Word{2} << 20;

/// The trace buffer, if there is one, is the reserved descriptor with this subtype. It is made of
/// large pages too, but may lie anywhere.
inline constexpr unsigned trace_subtype = 2;
inline constexpr l4::Word max_trace_size = l4::Word{512} << 20;

/// The memory descriptors fill the KIP from here on.
inline constexpr l4::Word descriptors_offset = 0x300;
inline constexpr unsigned descriptor_capacity =
    (l4::page_size - descriptors_offset) / sizeof(l4::MemoryDescriptor);

constexpr l4::Word align_down(l4::Word value, l4::Word unit = l4::page_size) {
    return value & ~(unit - 1);
}
constexpr l4::Word align_up(l4::Word value, l4::Word unit = l4::page_size) {
    return align_down(value + unit - 1, unit);
}

} // namespace boot
