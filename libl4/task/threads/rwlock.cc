// As in glibc, a reader is let in while a writer waits, so a thread can always read-lock again.
#include <pthread.h>

#include <cerrno>
#include <climits>

#include "libl4/task/threads/state.h"

namespace task::runtime {
namespace {

constexpr unsigned writing = UINT_MAX; // in place of the number of readers

enum class Use : bool { read, write };

// With EBUSY, `holders` is what stood in the way.
int try_lock(pthread_rwlock_t& lock, Use use, unsigned& holders) {
    holders = std::atomic_ref(lock.__holders);
    do {
        if (use == Use::write ? holders != 0 : holders == writing) {
            return EBUSY;
        }
        if (holders == writing - 1) {
            return EAGAIN;
        }
    } while (!std::atomic_ref(lock.__holders)
                  .compare_exchange_weak(holders, use == Use::write ? writing : holders + 1));
    if (use == Use::write) {
        lock.__writer = l4::myself().raw;
    }
    return 0;
}

int lock_by(pthread_rwlock_t& lock, Use use, std::optional<std::int64_t> deadline) {
    for (unsigned holders = 0;;) {
        if (const int error = try_lock(lock, use, holders); error != EBUSY) {
            return error;
        }
        if (lock.__writer == l4::myself().raw) {
            return EDEADLK;
        }
        if (!deadline || !doze_on(lock.__holders, holders, *deadline)) {
            return deadline ? ETIMEDOUT : EINVAL;
        }
    }
}

} // namespace
} // namespace task::runtime

using namespace task::runtime;

extern "C" {

int pthread_rwlock_init(pthread_rwlock_t* lock, const pthread_rwlockattr_t* /*attributes*/) {
    *lock = {};
    return 0;
}
int pthread_rwlock_destroy(pthread_rwlock_t* lock) {
    return lock->__holders == 0 ? 0 : EBUSY;
}

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) {
    return lock_by(*lock, Use::read, never);
}
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) {
    return lock_by(*lock, Use::write, never);
}

int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) {
    unsigned holders = 0;
    return try_lock(*lock, Use::read, holders);
}
int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) {
    unsigned holders = 0;
    return try_lock(*lock, Use::write, holders);
}

int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock, const timespec* time) {
    return lock_by(*lock, Use::read, deadline_at(clock, *time));
}
int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock, const timespec* time) {
    return lock_by(*lock, Use::write, deadline_at(clock, *time));
}

int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* time) {
    return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, time);
}
int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* time) {
    return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, time);
}

int pthread_rwlock_unlock(pthread_rwlock_t* lock) {
    const std::atomic_ref holders(lock->__holders);
    if (holders == 0 || (holders == writing && lock->__writer != l4::myself().raw)) {
        return EPERM;
    }
    if (holders == writing) {
        lock->__writer = 0;
        holders = 0;
    } else if (--holders != 0) {
        return 0;
    }
    make_way_for(wake_all(lock->__holders));
    return 0;
}
}
