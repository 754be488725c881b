// The attribute objects of <pthread.h>.
#include <pthread.h>
#include <task/startup.h>

#include <cerrno>

namespace {

// `other` is POSIX's second choice, which is not to be had.
int only(int value, int supported, int other) {
    if (value == supported) {
        return 0;
    }
    return value == other ? ENOTSUP : EINVAL;
}

template <typename T>
int store(T& place, std::type_identity_t<T> value, bool is_valid = true) {
    if (is_valid) {
        place = value;
    }
    return is_valid ? 0 : EINVAL;
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PRIVATE_ATTRIBUTES(name)                                                                   \
    int name##_init(name##_t* own) {                                                               \
        return store(*own, {});                                                                    \
    }                                                                                              \
    int name##_destroy(name##_t*) {                                                                \
        return 0;                                                                                  \
    }                                                                                              \
    int name##_getpshared(const name##_t*, int* sharing) {                                         \
        return store(*sharing, PTHREAD_PROCESS_PRIVATE);                                           \
    }                                                                                              \
    int name##_setpshared(name##_t*, int sharing) {                                                \
        return only(sharing, PTHREAD_PROCESS_PRIVATE, PTHREAD_PROCESS_SHARED);                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

PRIVATE_ATTRIBUTES(pthread_mutexattr)
PRIVATE_ATTRIBUTES(pthread_condattr)
PRIVATE_ATTRIBUTES(pthread_rwlockattr)
PRIVATE_ATTRIBUTES(pthread_barrierattr)

int pthread_mutexattr_gettype(const pthread_mutexattr_t* own, int* type) {
    return store(*type, own->__type);
}
int pthread_mutexattr_settype(pthread_mutexattr_t* own, int type) {
    return store(own->__type, type,
                 type >= PTHREAD_MUTEX_NORMAL && type <= PTHREAD_MUTEX_ERRORCHECK);
}

int pthread_condattr_getclock(const pthread_condattr_t* own, clockid_t* clock) {
    return store(*clock, own->__is_monotonic != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME);
}
int pthread_condattr_setclock(pthread_condattr_t* own, clockid_t clock) {
    return store(own->__is_monotonic, clock == CLOCK_MONOTONIC ? 1 : 0,
                 clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME);
}

int pthread_attr_init(pthread_attr_t* own) {
    return store(*own, {.__stack_size = task::layout::stack.size, .__guard_size = 4096});
}
int pthread_attr_destroy(pthread_attr_t* /*own*/) {
    return 0;
}

int pthread_attr_getdetachstate(const pthread_attr_t* own, int* state) {
    return store(*state, own->__detach_state);
}
int pthread_attr_setdetachstate(pthread_attr_t* own, int state) {
    return store(own->__detach_state, state,
                 state == PTHREAD_CREATE_JOINABLE || state == PTHREAD_CREATE_DETACHED);
}

int pthread_attr_getstacksize(const pthread_attr_t* own, size_t* size) {
    return store(*size, own->__stack_size);
}
int pthread_attr_setstacksize(pthread_attr_t* own, size_t size) {
    return store(own->__stack_size, size, size >= PTHREAD_STACK_MIN);
}

int pthread_attr_getstack(const pthread_attr_t* own, void** stack, size_t* size) {
    *stack = own->__stack;
    return pthread_attr_getstacksize(own, size);
}
int pthread_attr_setstack(pthread_attr_t* own, void* stack, size_t size) {
    return store(own->__stack, stack, pthread_attr_setstacksize(own, size) == 0);
}

int pthread_attr_getguardsize(const pthread_attr_t* own, size_t* size) {
    return store(*size, own->__guard_size);
}
int pthread_attr_setguardsize(pthread_attr_t* own, size_t size) {
    return store(own->__guard_size, size);
}

int pthread_attr_getscope(const pthread_attr_t* /*own*/, int* scope) {
    return store(*scope, PTHREAD_SCOPE_SYSTEM);
}
int pthread_attr_setscope(pthread_attr_t* /*own*/, int scope) {
    return only(scope, PTHREAD_SCOPE_SYSTEM, PTHREAD_SCOPE_PROCESS);
}

// All threads are scheduled alike, so either choice gives the same.
int pthread_attr_getinheritsched(const pthread_attr_t* own, int* choice) {
    return store(*choice, own->__inherits_schedule);
}
int pthread_attr_setinheritsched(pthread_attr_t* own, int choice) {
    return store(own->__inherits_schedule, choice,
                 choice == PTHREAD_INHERIT_SCHED || choice == PTHREAD_EXPLICIT_SCHED);
}
}
