// QEMU's software TLB is direct-mapped, so a copy between pages whose numbers agree in their low
// bits misses at every word, and takes some thirty times as long. Large buffers tend to be aligned
// alike in all tasks. So each thread starts its own a different number of pages past alignment.
#pragma once

#include <l4/utcb.h>

#include <cstddef>
#include <span>

namespace idl {

inline constexpr std::size_t stagger_pages = 13; // prime, so that neighbouring tasks differ
inline constexpr std::size_t stagger_bytes = stagger_pages * l4::page_size;

// A part of `memory` that is stagger_bytes shorter.
inline std::span<std::byte> stagger(std::span<std::byte> memory) {
    const std::size_t pages = 1 + l4::myself().number() % stagger_pages;
    return memory.subspan(pages * l4::page_size, memory.size() - stagger_bytes);
}

} // namespace idl
