// The types of <pthread.h>, in place of newlib's. Each lock starts as zeros, and owns no memory.
#pragma once

#include <sys/sched.h>

typedef unsigned long pthread_t;
typedef unsigned pthread_key_t;
typedef unsigned pthread_once_t;
typedef unsigned pthread_spinlock_t;

typedef struct {
    void* __stack;
    __SIZE_TYPE__ __stack_size;
    __SIZE_TYPE__ __guard_size;
    int __detach_state;
    int __inherits_schedule;
} pthread_attr_t;

typedef struct {
    int __type;
    unsigned __state;
    unsigned __depth;
    pthread_t __owner;
} pthread_mutex_t;

typedef struct {
    unsigned __changes;
    int __is_monotonic;
} pthread_cond_t;

typedef struct {
    unsigned __holders;
    pthread_t __writer;
} pthread_rwlock_t;

typedef struct {
    unsigned __size;
    unsigned __arrived;
    unsigned __released;
    unsigned __inside;
} pthread_barrier_t;

typedef struct {
    int __type;
} pthread_mutexattr_t;

typedef struct {
    int __is_monotonic;
} pthread_condattr_t;

typedef struct {
    int __nothing;
} pthread_rwlockattr_t;

typedef struct {
    int __nothing;
} pthread_barrierattr_t;
