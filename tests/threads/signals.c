#include <semaphore.h>
#include <setjmp.h>

#include "tests/threads/common.h"

volatile sig_atomic_t calls;
static volatile pthread_t called_in;
static volatile double scratch = 1;
static sigjmp_buf way_out;

static int is_blocked(int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal);
}

static void count(int signal) {
    called_in = pthread_self();
    scratch = scratch * 0.5 + signal;
    ++calls;
}

static void describe(int signal, siginfo_t* information, void* context) {
    (void)context;
    SHOW(information->si_signo == signal && information->si_pid == getpid());
    SHOW(information->si_code == SI_USER);
    SHOW(is_blocked(signal));
    SHOW(is_blocked(SIGUSR2));
}

static void jump(int signal) {
    siglongjmp(way_out, signal);
}

static void use_library(int signal) {
    const int before = errno;
    const int descriptor = open("log", O_RDONLY);
    calls += read(descriptor, &signal, 1) == 1 && close(descriptor) == 0 ? 1 : -1000;
    errno = before;
}

static sigset_t* only(int signal) {
    static sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return &set;
}

static void check_actions(void) {
    struct sigaction action = {.sa_flags = SA_SIGINFO};
    action.sa_sigaction = describe;
    action.sa_mask = *only(SIGUSR2);
    SHOW(sigaction(SIGKILL, &action, NULL));
    SHOW(sigaction(SIGUSR1, &action, NULL));
    SHOW(kill(getpid(), SIGUSR1));
    action.sa_flags |= SA_NODEFER | SA_RESETHAND;
    sigaction(SIGUSR1, &action, NULL);
    SHOW(raise(SIGUSR1));
    SHOW(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
    SHOW(raise(SIGUSR1) + raise(SIGCHLD));
    SHOW(raise(1000));

    sigset_t pending;
    handle(SIGUSR1, count, 0);
    sigprocmask(SIG_BLOCK, only(SIGUSR1), NULL);
    SHOW(raise(SIGUSR1) + raise(SIGUSR1) + calls);
    sigpending(&pending);
    SHOW(sigismember(&pending, SIGUSR1));
    SHOW(sigsuspend(only(SIGUSR2)));
    SHOW(calls + 10 * is_blocked(SIGUSR1));
    raise(SIGUSR1);
    sigprocmask(SIG_UNBLOCK, only(SIGUSR1), NULL);
    SHOW(calls);
}

// The two sums are the same only if no handler has changed a register.
static void check_computing(void) {
    handle(SIGALRM, count, 0);
    set_timer(500, 500);
    double sum = 0;
    long rounds = 0;
    for (; calls < 5; ++rounds) {
        sum += 0.25;
    }
    SHOW(sum * 4 == (double)rounds);

    handle(SIGALRM, use_library, SA_RESTART);
    long wrong = 0;
    while (calls >= 0 && calls < 10) {
        const int descriptor = open("shared", O_RDONLY);
        char byte = 0;
        wrong += pread(descriptor, &byte, 1, 4096) != 1 || byte != 1 || close(descriptor) != 0;
    }
    set_timer(0, 0);
    SHOW(wrong + (calls < 0));

    handle(SIGALRM, jump, 0);
    for (volatile int round = 0; round < 2; ++round) {
        if (sigsetjmp(way_out, 1) == 0) {
            set_timer(500, 0);
            while (round == 0 || pause() != 0) {
            }
        }
        SHOW(is_blocked(SIGALRM));
    }
}

// The timer repeats, since its first signal may come before the call.
static void check_interruptions(void) {
    sem_t empty;
    struct timespec left = {100, 0};
    sem_init(&empty, 0, 0);
    handle(SIGALRM, count, 0);
    set_timer(2000, 2000);
    const long results[] = {nanosleep(&left, &left), pause(), sem_wait(&empty)};
    const int error = errno;
    set_timer(0, 0);
    SHOW(results[0] + results[1] + results[2]);
    SHOW(error == EINTR && left.tv_sec > 50 && left.tv_sec < 100);

    SHOW(alarm(100));
    SHOW(alarm(0) > 50);
}

static void* compute(void* unused) {
    while (calls == 0) {
    }
    return unused;
}

static void* unblock_and_compute(void* unused) {
    pthread_sigmask(SIG_UNBLOCK, only(SIGUSR1), NULL);
    return compute(unused);
}

static void* await(void* set) {
    int signal = 0;
    return (void*)(long)(sigwait(set, &signal) == 0 && signal == SIGTERM);
}

static void check_threads(void) {
    handle(SIGUSR1, count, 0);
    pthread_t thread = start(compute, NULL);
    TELL(pthread_kill(thread, SIGUSR1));
    SHOW(join(thread) == 0 && called_in == thread);

    calls = 0;
    pthread_sigmask(SIG_BLOCK, only(SIGUSR1), NULL);
    thread = start(unblock_and_compute, NULL);
    kill(getpid(), SIGUSR1);
    SHOW(join(thread) == 0 && called_in == thread);

    pthread_sigmask(SIG_BLOCK, only(SIGTERM), NULL);
    thread = start(await, only(SIGTERM));
    usleep(1000);
    kill(getpid(), SIGTERM);
    SHOW(join(thread));
    SHOW(sigtimedwait(only(SIGTERM), NULL, &(struct timespec){.tv_nsec = 1000}));
}

void check_signals(void) {
    check_actions();
    check_computing();
    check_interruptions();
    check_threads();
}
