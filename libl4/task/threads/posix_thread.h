#pragma once

#include <pthread.h>

#include "libl4/task/threads/state.h"

namespace task::runtime {

// What a pthread_t points to. It lasts until the thread has ended and is joined or detached.
struct PosixThread {
    // Under threads_lock.
    ThreadState* state; // null once it has ended
    bool is_detached;
    bool has_joiner;

    unsigned has_ended;
    void* result;

    // For the thread itself.
    __pthread_cleanup* cleanups;
    struct KeyValue* values;
    struct LocalDestructor* destructors;
};

// A thread that pthread_create didn't start gets one when it asks.
PosixThread& own_thread();

inline PosixThread& thread_at(pthread_t thread) {
    return *reinterpret_cast<PosixThread*>(thread);
}

// keys.cc. Runs the destructors of the calling thread's thread_local objects, then its keys'.
void destroy_own_values();

} // namespace task::runtime
