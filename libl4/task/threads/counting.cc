// Barriers and semaphores.
#include <pthread.h>
#include <semaphore.h>

#include <cerrno>

#include "libl4/task/runtime.h"
#include "libl4/task/threads/state.h"

namespace task::runtime {
namespace {

Lock barriers_lock;

bool try_take(sem_t& semaphore) {
    const std::atomic_ref count(semaphore.__count);
    unsigned found = count;
    while (found != 0 && !count.compare_exchange_weak(found, found - 1)) {
    }
    return found != 0;
}

// One that was woken for a unit takes it, whatever else is due.
int take(sem_t& semaphore, std::optional<std::int64_t> deadline) {
    cancellation_point();
    const Hold hold;
    while (!try_take(semaphore)) {
        if (!deadline) {
            return fail(EINVAL);
        }
        const Wait wait = attend();
        if (wait == Wait::interrupted || (wait == Wait::restartable && *deadline != never)) {
            return fail(EINTR);
        }
        if (sleep_on(semaphore.__count, 0, *deadline, Alert::for_all) == Woken::overdue) {
            return fail(ETIMEDOUT);
        }
    }
    return 0;
}

} // namespace
} // namespace task::runtime

using namespace task::runtime;

extern "C" {

int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* /*attributes*/,
                         unsigned size) {
    *barrier = {.__size = size};
    return size != 0 ? 0 : EINVAL;
}

// Those that were let go may still be on their way out.
int pthread_barrier_destroy(pthread_barrier_t* barrier) {
    if (barrier->__arrived != 0) {
        return EBUSY;
    }
    while (const unsigned inside = std::atomic_ref(barrier->__inside)) {
        doze_on(barrier->__inside, inside);
    }
    return 0;
}

int pthread_barrier_wait(pthread_barrier_t* barrier) {
    const std::atomic_ref released(barrier->__released);
    unsigned round = 0;
    {
        const Locked locked{barriers_lock};
        round = released;
        if (++barrier->__arrived == barrier->__size) {
            barrier->__arrived = 0;
            ++released;
            wake_all(barrier->__released);
            return PTHREAD_BARRIER_SERIAL_THREAD;
        }
        ++std::atomic_ref(barrier->__inside);
    }
    while (released == round) {
        doze_on(barrier->__released, round);
    }
    if (--std::atomic_ref(barrier->__inside) == 0) {
        wake_all(barrier->__inside);
    }
    return 0;
}

int sem_init(sem_t* semaphore, int is_shared, unsigned count) {
    if (is_shared != 0 || count > SEM_VALUE_MAX) {
        return fail(is_shared != 0 ? ENOSYS : EINVAL);
    }
    semaphore->__count = count;
    return 0;
}

int sem_destroy(sem_t* /*semaphore*/) {
    return 0;
}

int sem_getvalue(sem_t* semaphore, int* count) {
    *count = static_cast<int>(std::atomic_ref(semaphore->__count).load());
    return 0;
}

int sem_post(sem_t* semaphore) {
    const Hold hold;
    const std::atomic_ref count(semaphore->__count);
    unsigned found = count;
    do {
        if (found == SEM_VALUE_MAX) {
            return fail(EOVERFLOW);
        }
    } while (!count.compare_exchange_weak(found, found + 1));
    wake(semaphore->__count);
    return 0;
}

int sem_trywait(sem_t* semaphore) {
    return try_take(*semaphore) ? 0 : fail(EAGAIN);
}

int sem_wait(sem_t* semaphore) {
    return take(*semaphore, never);
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
    return take(*semaphore, deadline_at(clock, *time));
}

int sem_timedwait(sem_t* semaphore, const timespec* time) {
    return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}
}
