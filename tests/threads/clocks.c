// Processor time. The bounds hold however slow the machine is.
#include <sys/resource.h>
#include <sys/times.h>

#include "tests/threads/common.h"

enum { work = 30000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void* compute(void* unused) {
    const long before = microseconds(CLOCK_THREAD_CPUTIME_ID);
    while (microseconds(CLOCK_THREAD_CPUTIME_ID) - before < work) {
    }
    return unused;
}

static void* wait_for_mutex(void* unused) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return (char*)unused + microseconds(CLOCK_THREAD_CPUTIME_ID);
}

static long used_by(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

void check_clocks(void) {
    struct timespec time;
    if (SHOW(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time)) != 0) {
        SHOW(clock());
        return;
    }
    const long began = microseconds(CLOCK_MONOTONIC);
    const long before = (long)clock();
    join(start(compute, NULL));
    const long used = (long)clock() - before;
    SHOW(used >= work && used <= microseconds(CLOCK_MONOTONIC) - began + 1000);

    pthread_mutex_lock(&mutex);
    const pthread_t waiter = start(wait_for_mutex, NULL);
    const long before_sleep = used_by(RUSAGE_SELF);
    usleep(300000);
    SHOW(used_by(RUSAGE_SELF) - before_sleep < 150000);
    pthread_mutex_unlock(&mutex);
    SHOW(join(waiter) < 150000);

    struct tms spent;
    times(&spent);
    SHOW(spent.tms_utime + spent.tms_stime > 0);
}
