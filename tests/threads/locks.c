// Each kind of lock, with a yield wherever another thread could do harm.
#include <sched.h>
#include <semaphore.h>

#include "tests/threads/common.h"

static pthread_mutex_t mutex;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t semaphore;
static volatile long counts[6];

static void add_slowly(int which) {
    const long before = counts[which];
    sched_yield();
    counts[which] = before + 1;
}

static void initialize(void) {
    add_slowly(4);
}

static void* count(void* unused) {
    pthread_once(&once, initialize);
    long wrong = counts[4] != 1;
    for (int i = 0; i < 50; ++i) {
        pthread_mutex_lock(&mutex);
        add_slowly(0);
        pthread_mutex_unlock(&mutex);
        pthread_spin_lock(&spin);
        add_slowly(1);
        pthread_spin_unlock(&spin);
        sem_wait(&semaphore);
        add_slowly(2);
        sem_post(&semaphore);
        pthread_rwlock_wrlock(&shared);
        add_slowly(3);
        pthread_rwlock_unlock(&shared);
        pthread_rwlock_rdlock(&shared);
        const long before = counts[3];
        sched_yield();
        wrong += counts[3] != before;
        pthread_rwlock_unlock(&shared);
    }
    (void)unused;
    return (void*)wrong;
}

// Gives how often it was the barrier's serial thread.
static void* take_turns(void* place) {
    long serial = 0;
    for (long round = 0; round < 20; ++round) {
        pthread_mutex_lock(&mutex);
        while (counts[5] % 4 != (long)place) {
            pthread_cond_wait(&changed, &mutex);
        }
        ++counts[5];
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
        serial += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
        serial += counts[5] < 4 * (round + 1) ? 1000 : 0;
    }
    return (void*)serial;
}

static void* find_all_taken(void* unused) {
    TELL(pthread_mutex_trylock(&mutex));
    TELL(pthread_mutex_timedlock(&mutex, soon(CLOCK_REALTIME)));
    TELL(pthread_mutex_unlock(&mutex));
    TELL(pthread_rwlock_tryrdlock(&shared));
    TELL(pthread_rwlock_timedwrlock(&shared, soon(CLOCK_REALTIME)));
    return unused;
}

static void check_type(int type) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutex_init(&mutex, &attributes);
    TELL(pthread_mutex_lock(&mutex));
    TELL(pthread_mutex_lock(&mutex));
    join(start(find_all_taken, NULL));
    TELL(pthread_mutex_unlock(&mutex));
    TELL(pthread_mutex_unlock(&mutex));
    TELL(pthread_mutex_unlock(&mutex));
    TELL(pthread_cond_wait(&changed, &mutex));
}

static void check_timeout(clockid_t clock) {
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, clock);
    pthread_cond_init(&condition, &attributes);
    const long before = microseconds(clock);
    pthread_mutex_lock(&mutex);
    TELL(pthread_cond_timedwait(&condition, &mutex, soon(clock)));
    SHOW(microseconds(clock) - before >= 5000);
    TELL(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){.tv_nsec = -1}));
    TELL(pthread_mutex_unlock(&mutex));
}

void check_locks(void) {
    pthread_mutex_init(&mutex, NULL);
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    sem_init(&semaphore, 0, 1);
    SHOW(run_four(count));
    pthread_barrier_init(&barrier, NULL, 4);
    SHOW(run_four(take_turns));
    TELL(pthread_barrier_destroy(&barrier));
    for (int i = 0; i < 6; ++i) {
        SHOW(counts[i]);
    }

    pthread_rwlock_wrlock(&shared);
    TELL(pthread_rwlock_rdlock(&shared));
    check_type(PTHREAD_MUTEX_RECURSIVE);
    check_type(PTHREAD_MUTEX_ERRORCHECK);
    check_timeout(CLOCK_REALTIME);
    check_timeout(CLOCK_MONOTONIC);
    SHOW(sem_trywait(&semaphore));
    SHOW(sem_trywait(&semaphore));
    SHOW(sem_timedwait(&semaphore, soon(CLOCK_REALTIME)));
}
