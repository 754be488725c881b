// newlib's signal numbers, with all of POSIX's sigaction: docs/extending/threads.md.
#pragma once

#include <sys/types.h>

// newlib's forms of these are too small, so they get other names.
#define sigaction __newlib_sigaction
#define siginfo_t __newlib_siginfo_t
#define sigwaitinfo __newlib_sigwaitinfo
#define sigtimedwait __newlib_sigtimedwait
#include_next <sys/signal.h>
#undef sigaction
#undef siginfo_t
#undef sigwaitinfo
#undef sigtimedwait

// Functions, which check the number.
#undef sigaddset
#undef sigdelset
#undef sigemptyset
#undef sigfillset
#undef sigismember

#define SA_SIGINFO 0x2
#define SA_ONSTACK 0x4
#define SA_RESTART 0x8
#define SA_RESETHAND 0x10
#define SA_NODEFER 0x20

#define SI_TKILL 6
#define SI_KERNEL 7

__BEGIN_DECLS

typedef struct {
    int si_signo;
    int si_code;
    int si_errno;
    pid_t si_pid;
    uid_t si_uid;
    int si_status;
    void* si_addr;
} siginfo_t;

struct sigaction {
    __extension__ union {
        void (*sa_handler)(int);
        void (*sa_sigaction)(int, siginfo_t*, void*);
    };
    sigset_t sa_mask;
    int sa_flags;
};

int sigaction(int, const struct sigaction*, struct sigaction*);
int siginterrupt(int, int);
int sigwaitinfo(const sigset_t*, siginfo_t*);
int sigtimedwait(const sigset_t*, siginfo_t*, const struct timespec*);

__END_DECLS
