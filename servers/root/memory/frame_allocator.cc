#include "servers/root/memory/frame_allocator.h"

namespace root {

void FrameAllocator::add(l4::Fpage block) {
    l4::Word address = block.base();
    unsigned bits = block.size_bits();
    while (bits < task::max_fpage_bits && free_[bits].erase(address ^ (l4::Word{1} << bits)) != 0) {
        address &= ~(l4::Word{1} << bits);
        ++bits;
    }
    free_[bits].insert(address);
}

std::optional<l4::Fpage> FrameAllocator::allocate(unsigned size_bits) {
    for (unsigned bits = size_bits; bits <= task::max_fpage_bits; ++bits) {
        if (free_[bits].empty()) {
            continue;
        }
        const l4::Word address = *free_[bits].begin();
        free_[bits].erase(free_[bits].begin());
        while (bits > size_bits) {
            --bits;
            free_[bits].insert(address + (l4::Word{1} << bits));
        }
        return l4::Fpage::make(address, size_bits);
    }
    return std::nullopt;
}

} // namespace root
