// Sending signals, and waiting for them.
#include <task/task.h>
#include <unistd.h>

#include <cerrno>

#include "libl4/task/runtime.h"
#include "libl4/task/signals/signals.h"
#include "libl4/task/threads/posix_thread.h"

using namespace task;
using namespace task::runtime;
using namespace task::runtime::signals;

namespace {

// No program is ever stopped.
int check_sendable(int signal) {
    if (signal == SIGSTOP) {
        return ENOTSUP;
    }
    return signal == 0 || is_signal(signal) ? 0 : EINVAL;
}

int errno_of(protocol::Error error) {
    return error == protocol::Error::not_permitted ? EPERM : ESRCH;
}

// Takes one, or else starts to await them all.
bool take_or_await(Set wanted, siginfo_t& taken) {
    const Locked locked{threads_lock};
    own_state().awaited = wanted;
    const bool has_one = take(wanted, taken);
    own_state().awaited = has_one ? 0 : wanted;
    follow_masks();
    return has_one;
}

void stop_awaiting() {
    const Locked locked{threads_lock};
    own_state().awaited = 0;
    follow_masks();
}

int await(Set wanted, siginfo_t* information, std::int64_t deadline) {
    share_library();
    const Hold hold;
    if (const Locked locked{threads_lock}; !start_listener()) {
        return fail(EAGAIN);
    }
    siginfo_t taken{};
    const unsigned unchanging = 0;
    for (bool is_interrupted = false; !take_or_await(wanted & catchable, taken);) {
        const bool is_over =
            is_interrupted || sleep_on(unchanging, 0, deadline, Alert::for_all) == Woken::overdue;
        if (!is_over && take_or_await(wanted & catchable, taken)) {
            break;
        }
        stop_awaiting();
        if (is_over) {
            return fail(is_interrupted ? EINTR : EAGAIN);
        }
        is_interrupted = attend() != Wait::over;
    }
    if (information != nullptr) {
        *information = taken;
    }
    return taken.si_signo;
}

} // namespace

extern "C" {

int kill(pid_t whom, int signal) {
    if (const int error = check_sendable(signal)) {
        return fail(error);
    }
    const Hold hold;
    const pid_t own = family::process_of(self());
    const auto means_caller = whom == own ? true : family::send_signal(whom, signal);
    if (!means_caller) {
        return fail(errno_of(means_caller.error()));
    }
    if (*means_caller && signal != 0) {
        const Locked locked{threads_lock};
        post_to_program(signal, own);
    }
    return 0;
}

int killpg(pid_t group, int signal) {
    return group >= 0 ? kill(-group, signal) : fail(EINVAL);
}

int pthread_kill(pthread_t id, int signal) {
    if (const int error = check_sendable(signal)) {
        return error;
    }
    const Hold hold;
    const Locked locked{threads_lock};
    if (ThreadState* thread = thread_at(id).state; thread != nullptr && signal != 0) {
        post_to_thread(*thread, signal);
    }
    return 0;
}

int pause() {
    static_cast<void>(wait_for(never));
    return fail(EINTR);
}

// The hold keeps a handler from running between the change of mask and the wait.
int sigsuspend(const sigset_t* mask) {
    const Hold hold;
    sigset_t old = 0;
    pthread_sigmask(SIG_SETMASK, mask, &old);
    pause();
    pthread_sigmask(SIG_SETMASK, &old, nullptr);
    return fail(EINTR);
}

int sigtimedwait(const sigset_t* wanted, siginfo_t* information, const timespec* period) {
    const auto length = period != nullptr ? nanoseconds_in(*period) : never;
    return length && *length >= 0 ? await(*wanted, information, deadline_in(*length))
                                  : fail(EINVAL);
}

int sigwaitinfo(const sigset_t* wanted, siginfo_t* information) {
    return await(*wanted, information, never);
}

int sigwait(const sigset_t* wanted, int* signal) {
    do {
        *signal = await(*wanted, nullptr, never);
    } while (*signal < 0 && errno == EINTR);
    return *signal < 0 ? errno : 0;
}
}
