// Each interrupt line is a thread with no space, which sends to its handler when the line fires.
// An ISA line is then silent until the handler answers.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::interrupts {

/// A line exists as a thread only while it is attached. Its own ID as the handler detaches it.
[[nodiscard]] l4::Error attach(l4::ThreadId line, l4::ThreadId handler, const Thread& caller);

/// For any vector but an exception's.
void handle(unsigned vector);

} // namespace kernel::interrupts
