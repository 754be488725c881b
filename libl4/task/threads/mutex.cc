// Mutexes and condition variables; and spin locks, which sleep too, since there is one processor.
#include <pthread.h>

#include <cerrno>
#include <climits>
#include <utility>

#include "libl4/task/threads/state.h"

namespace task::runtime {
namespace {

// Quicker to get than pthread_self().
pthread_t own_mark() {
    return l4::my_local_id().raw;
}

// `wait` is for a mutex that is taken, and gives an error number.
[[gnu::always_inline]] inline int lock(pthread_mutex_t& mutex, int if_owned, auto wait) {
    if (!latch::try_take(mutex.__state)) [[unlikely]] {
        if (mutex.__owner == own_mark() && mutex.__type == PTHREAD_MUTEX_RECURSIVE) {
            return mutex.__depth == UINT_MAX ? EAGAIN : (++mutex.__depth, 0);
        }
        if (mutex.__owner == own_mark() && mutex.__type == PTHREAD_MUTEX_ERRORCHECK) {
            return if_owned;
        }
        if (const int error = wait()) {
            return error;
        }
    }
    mutex.__owner = own_mark();
    return 0;
}

int wait_until(unsigned& word, std::optional<std::int64_t> deadline) {
    if (!deadline) {
        return EINVAL;
    }
    return latch::wait_and_take(word, *deadline, true) ? 0 : ETIMEDOUT;
}

// Handlers run before it takes the mutex again, and a cancelled thread ends after that. One that
// was signalled goes on instead, so that the signal isn't lost.
int wait(pthread_cond_t& condition, pthread_mutex_t& mutex, std::optional<std::int64_t> deadline) {
    if (!deadline) {
        return EINVAL;
    }
    if (mutex.__type != PTHREAD_MUTEX_NORMAL && mutex.__owner != own_mark()) {
        return EPERM;
    }
    const unsigned depth = std::exchange(mutex.__depth, 0);
    mutex.__owner = 0;
    const Woken woken = sleep_unlatched(condition.__changes, mutex.__state, *deadline);
    const bool is_late =
        woken != Woken::by_word && *deadline != never && monotonic_now() >= *deadline;
    attend_to_signals();
    pthread_mutex_lock(&mutex);
    mutex.__depth = depth;
    if (woken != Woken::by_word && must_end(own_state())) {
        end_cancelled();
    }
    return is_late ? ETIMEDOUT : 0;
}

} // namespace
} // namespace task::runtime

using namespace task::runtime;

extern "C" {

int pthread_mutex_init(pthread_mutex_t* mutex, const pthread_mutexattr_t* attributes) {
    *mutex = {.__type = attributes != nullptr ? attributes->__type : PTHREAD_MUTEX_DEFAULT};
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t* mutex) {
    return mutex->__state == latch::open ? 0 : EBUSY;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) {
    return lock(*mutex, EDEADLK, [mutex] { return wait_until(mutex->__state, never); });
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) {
    return lock(*mutex, EBUSY, [] { return EBUSY; });
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* time) {
    return lock(*mutex, EDEADLK,
                [&] { return wait_until(mutex->__state, deadline_at(clock, *time)); });
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) {
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
    if (mutex->__owner != own_mark() && mutex->__type != PTHREAD_MUTEX_NORMAL) [[unlikely]] {
        return EPERM;
    }
    if (mutex->__depth != 0) {
        --mutex->__depth;
    } else {
        mutex->__owner = 0;
        latch::give_back(mutex->__state);
    }
    return 0;
}

int pthread_cond_init(pthread_cond_t* condition, const pthread_condattr_t* attributes) {
    *condition = {.__is_monotonic = attributes != nullptr ? attributes->__is_monotonic : 0};
    return 0;
}

int pthread_cond_destroy(pthread_cond_t* /*condition*/) {
    return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
    return wait(*condition, *mutex, never);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* time) {
    return wait(*condition, *mutex, deadline_at(clock, *time));
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
    const clockid_t clock = condition->__is_monotonic != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return pthread_cond_clockwait(condition, mutex, clock, time);
}

int pthread_cond_signal(pthread_cond_t* condition) {
    wake(condition->__changes);
    return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) {
    wake_all(condition->__changes);
    return 0;
}

int pthread_spin_init(pthread_spinlock_t* lock, int sharing) {
    *lock = latch::open;
    return sharing == PTHREAD_PROCESS_PRIVATE ? 0 : ENOTSUP;
}

int pthread_spin_destroy(pthread_spinlock_t* lock) { // NOLINT(*-non-const-parameter)
    return *lock == latch::open ? 0 : EBUSY;
}

int pthread_spin_lock(pthread_spinlock_t* lock) {
    return latch::try_take(*lock) ? 0 : wait_until(*lock, never);
}

int pthread_spin_trylock(pthread_spinlock_t* lock) {
    return latch::try_take(*lock) ? 0 : EBUSY;
}

int pthread_spin_unlock(pthread_spinlock_t* lock) {
    latch::give_back(*lock);
    return 0;
}
}
