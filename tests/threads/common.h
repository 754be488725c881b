// The parts of one program. Those that Linux runs too print the same whoever runs first.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "tests/posix/show.h"

// For the calls that give an error number.
#define TELL(call) printf("%s: %s\n", #call, strerror(call))

void check_lifetimes(void);
void check_locks(void);
void check_libraries(void);
void check_signals(void);
void check_clocks(void);
void check_waits(char* program);
int be_child(void);
int misbehave(const char* how);

static inline pthread_t start(void* (*function)(void*), void* argument) {
    pthread_t thread = 0;
    const int error = pthread_create(&thread, NULL, function, argument);
    if (error != 0) {
        printf("pthread_create: %s\n", strerror(error));
        exit(1);
    }
    return thread;
}

static inline long join(pthread_t thread) {
    void* result = NULL;
    return pthread_join(thread, &result) == 0 ? (long)result : -2;
}

// Gives the sum of their results.
static inline long run_four(void* (*function)(void*)) {
    pthread_t threads[4];
    long sum = 0;
    for (long i = 0; i < 4; ++i) {
        threads[i] = start(function, (void*)i);
    }
    for (int i = 0; i < 4; ++i) {
        sum += join(threads[i]);
    }
    return sum;
}

static inline long microseconds(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// For handlers to count in.
extern volatile sig_atomic_t calls;

static inline void handle(int signal, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_flags = flags};
    action.sa_handler = handler;
    sigaction(signal, &action, NULL);
    calls = 0;
}

static inline void set_timer(long first, long interval) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, NULL);
}

// In 5 ms.
static inline const struct timespec* soon(clockid_t clock) {
    static struct timespec time;
    const long then = microseconds(clock) + 5000;
    time = (struct timespec){then / 1000000, then % 1000000 * 1000};
    return &time;
}
