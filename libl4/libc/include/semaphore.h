// Semaphores without names, for the threads of one program.
#pragma once

#include <sys/cdefs.h>
#include <time.h>

#define SEM_VALUE_MAX 2147483647

typedef struct {
    unsigned __count;
} sem_t;

__BEGIN_DECLS
int sem_init(sem_t*, int, unsigned);
int sem_destroy(sem_t*);
int sem_getvalue(sem_t*, int*);
int sem_post(sem_t*);
int sem_wait(sem_t*);
int sem_trywait(sem_t*);
int sem_timedwait(sem_t*, const struct timespec*);
int sem_clockwait(sem_t*, clockid_t, const struct timespec*);
__END_DECLS
