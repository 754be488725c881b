// Whether QEMU emulates the processor in software, where the quickest way to copy is another.
#pragma once

#include <cpuid.h>

namespace pc {

// A virtual machine under KVM has another signature, and a real processor has none.
inline bool is_emulated() {
    constexpr unsigned hypervisor_leaf = 0x40000000;
    unsigned highest_leaf = 0;
    unsigned signature[3] = {};
    __cpuid(hypervisor_leaf, highest_leaf, signature[0], signature[1], signature[2]);
    // "TCGTCGTCGTCG"
    return signature[0] == 0x54474354 && signature[1] == 0x43544743 && signature[2] == 0x47435447;
}

} // namespace pc
