// A buddy allocator of physical memory, in the aligned blocks that one fpage can map.
#pragma once

#include <l4/types.h>
#include <task/memory.h>

#include <array>
#include <optional>
#include <set>

namespace root {

class FrameAllocator {
public:
    // Takes in a block, new or allocated before.
    void add(l4::Fpage block);

    // A block of exactly 2^size_bits bytes, from one page to the largest fpage.
    [[nodiscard]] std::optional<l4::Fpage> allocate(unsigned size_bits);

private:
    // The addresses of free blocks, by size. No block's buddy is in the same set, but in the last.
    std::array<std::set<l4::Word>, task::max_fpage_bits + 1> free_;
};

} // namespace root
