// A thread that waits for a pipe, a lock or a child holds up no other, and can be interrupted.
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/threads/common.h"

static int ends[2];
static FILE* stream;
static int locks[2];
static pid_t child;

enum { by_read, by_stdio, by_poll, by_lock, by_child, ways };

// Gives 1 once it is let go, or else minus the error number.
static void* wait_by(void* way) {
    char line[8];
    long result = 0;
    switch ((long)way) {
    case by_read:
        result = read(ends[0], line, 1);
        break;
    case by_stdio:
        clearerr(stream);
        result = fgetc(stream) == '\n' ? 1 : -1;
        break;
    case by_poll:
        result = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
        result = result == 1 ? read(ends[0], line, 1) : result;
        break;
    case by_lock:
        result = flock(locks[1], LOCK_EX) == 0 ? 1 : -1;
        break;
    default:
        result = waitpid(child, NULL, 0) == child ? 1 : -1;
    }
    return (void*)(result < 0 ? -errno : result);
}

static void count(int signal) {
    calls += signal == SIGALRM;
}

static void feed_pipe(int signal) {
    calls += signal == SIGALRM && write(ends[1], "\n", 1) == 1;
}

static void check_wait(long way) {
    handle(SIGALRM, count, 0);
    set_timer(2000, 2000); // again and again, since the first may come before the call
    const long interrupted = (long)wait_by((void*)way);
    set_timer(0, 0);
    SHOW(interrupted == -EINTR);

    pthread_t waiter = start(wait_by, (void*)way);
    usleep(2000);
    pthread_cancel(waiter);
    if (way != by_lock) { // glibc's flock is no cancellation point
        SHOW(join(waiter) == (long)PTHREAD_CANCELED);
    }

    const pthread_t first = waiter;
    waiter = start(wait_by, (void*)way);
    usleep(2000);
    SHOW(try_open("meanwhile", O_WRONLY | O_CREAT));
    const long let_go = way == by_lock    ? flock(locks[0], LOCK_UN)
                        : way == by_child ? kill(child, SIGTERM)
                                          : write(ends[1], "\n", 1) - 1;
    SHOW(join(waiter) + let_go);
    if (way == by_lock) {
        join(first);
    }
}

// Computes, says so, and stays until it is ended.
int be_child(void) {
    while ((unsigned long)clock() < CLOCKS_PER_SEC / 50) { // no longer, if there is no such clock
    }
    return write(STDOUT_FILENO, "\n", 1) == 1 ? pause() : 1;
}

static void start_child(char* program) {
    char* arguments[] = {program, "child", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    SHOW(posix_spawn(&child, program, &actions, NULL, arguments, arguments + 2));
    posix_spawn_file_actions_destroy(&actions);
    SHOW(wait_by((void*)by_read));
}

// Leaves a thread waiting in stdio, which must not keep the program from ending.
void check_waits(char* program) {
    SHOW(pipe(ends));
    stream = fdopen(ends[0], "r");
    locks[0] = open("waited-for", O_RDWR | O_CREAT, 0666);
    locks[1] = open("waited-for", O_RDWR);
    SHOW(flock(locks[0], LOCK_EX));
    start_child(program);
    for (long way = 0; way < ways; ++way) {
        check_wait(way);
    }
    struct rusage usage;
    SHOW(getrusage(RUSAGE_CHILDREN, &usage) != 0 || usage.ru_utime.tv_sec > 0 ||
         usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 15000);

    handle(SIGALRM, feed_pipe, SA_RESTART);
    set_timer(2000, 0);
    SHOW(wait_by((void*)by_read));

#ifndef __GLIBC__ // whose exit waits for the stream, from version 2.38
    start(wait_by, (void*)by_stdio);
    usleep(2000);
#endif
}
