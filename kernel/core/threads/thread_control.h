// The system calls that act on threads and spaces. Each takes its arguments from the caller's
// frame, and leaves its results there.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel {

void thread_control(Thread& caller);
void space_control(Thread& caller);
void processor_control(Thread& caller);
void exchange_registers(Thread& caller);
void schedule(Thread& caller);

/// Carries on with the thread's unfinished Unmap.
void continue_unmap(Thread& caller);

/// rax is 1 for success, or else 0 with the reason in ErrorCode.
inline void set_result(Thread& caller, l4::Error error) {
    caller.frame.rax = error == l4::Error::none ? 1 : 0;
    if (error != l4::Error::none) {
        caller.utcb->error_code = Word(error);
    }
}

} // namespace kernel
