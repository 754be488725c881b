// The processor's tables and modes.
#pragma once

#include "kernel/core/machine/x86.h"

namespace kernel::cpu {

void initialize();

/// From now on, every IPC takes the path in ipc.cc.
void bypass_fast_path();

/// %ds, %es, %fs and %gs.
void load_user_segments();

/// %gs:0 must give every thread its UTCB, whatever another thread loaded into %gs. USER_GS lies
/// beyond the GDT's limit, so no user can load it, and any change shows in the selector.
inline void repair_gs() {
    std::uint16_t selector = 0;
    asm volatile("mov %%gs, %0" : "=r"(selector));
    if (selector != USER_GS) [[unlikely]] {
        load_user_segments();
    }
}

} // namespace kernel::cpu
