// The threads that wait with a deadline, earliest first.
#pragma once

#include "kernel/core/machine/clock.h"
#include "kernel/core/threads/thread.h"

namespace kernel::timeouts {

struct Links {
    static ListLinks<Thread>& of(Thread& thread) { return thread.links.timeout; }
};

inline constinit List<Thread, Links> pending;

inline void start(Thread& thread, Word deadline) {
    if (deadline == forever) {
        return;
    }
    Thread* later = pending.first();
    while (later != nullptr && later->deadline <= deadline) {
        later = pending.after(*later);
    }
    thread.deadline = deadline;
    thread.timed = true;
    pending.insert_before(later, thread);
    clock::interrupt_by(deadline);
}

inline void cancel(Thread& thread) {
    if (thread.timed) {
        thread.timed = false;
        pending.remove(thread);
    }
}

inline Word earliest() {
    return pending.empty() ? forever : pending.first()->deadline;
}

} // namespace kernel::timeouts
