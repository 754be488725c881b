// A server never waits for another task's page fault, so buffers are made present beforehand.
#pragma once

#include <l4/types.h>

#include "libfs/common/types.h"

namespace fs {

inline l4::Word address_of(ConstBytes bytes) {
    return reinterpret_cast<l4::Word>(bytes.data());
}

constexpr std::size_t bytes_to_page_end(l4::Word address) {
    return l4::page_size - address % l4::page_size;
}

// Keeps accesses to shared memory on their side of this point. x86 itself keeps loads in order, and
// stores too.
inline void keep_order() {
    asm volatile("" : : : "memory");
}

inline void touch_for_reading(ConstBytes bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += bytes_to_page_end(address_of(bytes) + at)) {
        asm volatile("testb $0, %0" : : "m"(bytes[at]) : "cc");
    }
}

inline void touch_for_writing(Bytes bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += bytes_to_page_end(address_of(bytes) + at)) {
        asm volatile("orb $0, %0" : "+m"(bytes[at]) : : "cc");
    }
}

} // namespace fs
