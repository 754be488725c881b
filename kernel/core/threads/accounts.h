// Processor time. It goes to the payer: the thread of an ordinary space that ran last in this turn.
// So the work of the servers that it calls is its own, and the fast path needn't read the clock.
// A thread that was the payer and no longer is can be reached only by the slow path, which settles.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::accounts {

extern Thread* payer;

/// Charges the time up to `now`, and leaves no payer. Time that had none is nobody's.
void close(Word now);

void change_payer(Thread& next);

/// For the thread that is about to run.
inline void note(Thread& next) {
    if (next.has_account && &next != payer) [[unlikely]] {
        change_payer(next);
    }
}

/// For a thread that is being deleted.
void forget(const Thread& thread);

/// The architecture call.
void tell(Thread& caller);

} // namespace kernel::accounts
