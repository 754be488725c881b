// The calls that a program may make with one thread, and that therefore link no more than this.
#include <l4/syscalls.h>

#include <cerrno>

#include "libl4/task/threads/posix_thread.h"

namespace task::runtime {

PosixThread& own_thread() {
    static std::array<PosixThread, max_threads> adopted;
    ThreadState& self = own_state();
    if (self.posix == nullptr) [[unlikely]] {
        adopted[own_index()] = {.state = &self};
        self.posix = &adopted[own_index()];
    }
    return *self.posix;
}

} // namespace task::runtime

using namespace task::runtime;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

pthread_t pthread_self() {
    return reinterpret_cast<pthread_t>(&own_thread());
}

int pthread_equal(pthread_t one, pthread_t other) {
    return one == other ? 1 : 0;
}

int sched_yield() {
    l4::yield();
    return 0;
}

// There is no fork, so none of them is ever due.
int pthread_atfork(void (* /*before*/)(), void (* /*parent*/)(), void (* /*child*/)()) {
    return 0;
}

void __pthread_cleanup_push(__pthread_cleanup* cleanup, void (*function)(void*), void* argument) {
    *cleanup = {function, argument, own_thread().cleanups};
    own_thread().cleanups = cleanup;
}

void __pthread_cleanup_pop(int runs) {
    const __pthread_cleanup* cleanup = own_thread().cleanups;
    own_thread().cleanups = cleanup->__outer;
    if (runs != 0) {
        cleanup->__function(cleanup->__argument);
    }
}

int pthread_setcancelstate(int state, int* old) {
    if (state != PTHREAD_CANCEL_ENABLE && state != PTHREAD_CANCEL_DISABLE) {
        return EINVAL;
    }
    const bool deferred = own_state().defers_cancellation.exchange(state == PTHREAD_CANCEL_DISABLE);
    if (old != nullptr) {
        *old = deferred ? PTHREAD_CANCEL_DISABLE : PTHREAD_CANCEL_ENABLE;
    }
    return 0;
}

int pthread_setcanceltype(int type, int* old) {
    if (type != PTHREAD_CANCEL_DEFERRED) {
        return type == PTHREAD_CANCEL_ASYNCHRONOUS ? ENOTSUP : EINVAL;
    }
    if (old != nullptr) {
        *old = PTHREAD_CANCEL_DEFERRED;
    }
    return 0;
}

void pthread_testcancel() {
    if (must_end(own_state())) {
        end_cancelled();
    }
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
