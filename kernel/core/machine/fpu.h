// The x87 and SSE registers stay with the last thread that used them, its owner. For all others
// CR0.TS is set, so a crossing costs one write of CR0 if one side is the owner, and else nothing.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::fpu {

/// For a thread whose FPU instruction trapped.
void hand_to(Thread& thread);

void forget(const Thread& thread);

} // namespace kernel::fpu
