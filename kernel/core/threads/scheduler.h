// Fixed priorities, with round robin among equals.
//
// Every thread that can run is in the ready queue of its priority, but for the current one. A
// thread that blocks in an IPC lends the rest of its time slice to the thread that the IPC woke.
// What higher priorities do during a slice counts against it, so that calling on them buys a thread
// no time at the expense of its equals.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::scheduler {

inline constexpr int highest_priority = 255;

/// To be called after a thread's state or halted flag changed.
void update(Thread& thread);
/// Takes it out of the ready queue, if it is there.
void withdraw(Thread& thread);

void set_priority(Thread& thread, int priority);

/// Ends the current thread's turn; in favour of `thread`, if that is not null and can run.
void yield_to(Thread* thread);

/// What is left of a thread's time slice.
Word slice_left(const Thread& thread);

void handle_timer();

/// Leaves the kernel for the thread that should run now, or waits for there to be one.
[[noreturn]] void run();

} // namespace kernel::scheduler
