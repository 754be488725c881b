// C11's threads, which are POSIX threads.
#pragma once

#include <errno.h>
#include <pthread.h>

#if !defined(__cplusplus) && __STDC_VERSION__ < 202311L
#define thread_local _Thread_local
#endif

#define ONCE_FLAG_INIT PTHREAD_ONCE_INIT
#define TSS_DTOR_ITERATIONS PTHREAD_DESTRUCTOR_ITERATIONS

typedef pthread_t thrd_t;
typedef pthread_mutex_t mtx_t;
typedef pthread_cond_t cnd_t;
typedef pthread_key_t tss_t;
typedef pthread_once_t once_flag;
typedef int (*thrd_start_t)(void*);
typedef void (*tss_dtor_t)(void*);

enum { thrd_success, thrd_busy, thrd_error, thrd_nomem, thrd_timedout };
enum { mtx_plain, mtx_recursive, mtx_timed };

static inline int __thrd_result(int error) {
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ENOMEM:
        return thrd_nomem;
    case ETIMEDOUT:
        return thrd_timedout;
    default:
        return thrd_error;
    }
}

// An int comes back in the same register as a pointer, and thrd_join takes only its half.
static inline int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
    return __thrd_result(
        pthread_create(thread, NULL, (void* (*)(void*))(void (*)(void))function, argument));
}

static inline int thrd_join(thrd_t thread, int* result) {
    void* value = NULL;
    const int error = pthread_join(thread, &value);
    if (error == 0 && result != NULL) {
        *result = (int)(long)value;
    }
    return __thrd_result(error);
}

static inline int thrd_sleep(const struct timespec* period, struct timespec* left) {
    const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, period, left);
    return error == 0 || error == EINTR ? -(error != 0) : -2;
}

static inline int mtx_init(mtx_t* mutex, int type) {
    const pthread_mutexattr_t attributes = {(type & mtx_recursive) != 0 ? PTHREAD_MUTEX_RECURSIVE
                                                                        : PTHREAD_MUTEX_NORMAL};
    return __thrd_result(pthread_mutex_init(mutex, &attributes));
}

// clang-format off
static inline thrd_t thrd_current(void) { return pthread_self(); }
static inline int thrd_detach(thrd_t t) { return __thrd_result(pthread_detach(t)); }
static inline int thrd_equal(thrd_t t, thrd_t u) { return pthread_equal(t, u); }
static inline __dead2 void thrd_exit(int result) { pthread_exit((void*)(long)result); }
static inline void thrd_yield(void) { sched_yield(); }
static inline void call_once(once_flag* o, void (*function)(void)) { pthread_once(o, function); }

static inline void mtx_destroy(mtx_t* m) { pthread_mutex_destroy(m); }
static inline int mtx_lock(mtx_t* m) { return __thrd_result(pthread_mutex_lock(m)); }
static inline int mtx_trylock(mtx_t* m) { return __thrd_result(pthread_mutex_trylock(m)); }
static inline int mtx_unlock(mtx_t* m) { return __thrd_result(pthread_mutex_unlock(m)); }
static inline int mtx_timedlock(mtx_t* m, const struct timespec* time) {
    return __thrd_result(pthread_mutex_timedlock(m, time));
}

static inline int cnd_init(cnd_t* c) { return __thrd_result(pthread_cond_init(c, NULL)); }
static inline void cnd_destroy(cnd_t* c) { pthread_cond_destroy(c); }
static inline int cnd_signal(cnd_t* c) { return __thrd_result(pthread_cond_signal(c)); }
static inline int cnd_broadcast(cnd_t* c) { return __thrd_result(pthread_cond_broadcast(c)); }
static inline int cnd_wait(cnd_t* c, mtx_t* m) { return __thrd_result(pthread_cond_wait(c, m)); }
static inline int cnd_timedwait(cnd_t* c, mtx_t* m, const struct timespec* time) {
    return __thrd_result(pthread_cond_timedwait(c, m, time));
}

static inline int tss_create(tss_t* k, tss_dtor_t d) { return __thrd_result(pthread_key_create(k, d)); }
static inline void tss_delete(tss_t k) { pthread_key_delete(k); }
static inline void* tss_get(tss_t k) { return pthread_getspecific(k); }
static inline int tss_set(tss_t k, void* v) { return __thrd_result(pthread_setspecific(k, v)); }
// clang-format on
