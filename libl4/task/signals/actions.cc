// What a program says is to become of signals: handlers and masks.
#include <setjmp.h>

#include <cerrno>

#include "libl4/task/runtime.h"
#include "libl4/task/signals/signals.h"

using namespace task;
using namespace task::runtime;
using namespace task::runtime::signals;

namespace {

Set interrupting = 0; // by siginterrupt

struct sigaction action_of(int signal) {
    struct sigaction action = handlers[std::size_t(signal)];
    if ((handled & bit_of(signal)) == 0) {
        action.sa_handler = (family::mailbox().ignored & bit_of(signal)) != 0 ? SIG_IGN : SIG_DFL;
    }
    return action;
}

void discard(Set signal) {
    std::atomic_ref(family::mailbox().pending) &= ~signal;
    for (ThreadState& thread : thread_states) {
        thread.pending &= ~signal;
    }
}

// The root task looks at any time, and must never find the signal in neither set on the way from
// one to the other.
void set_action(int signal, const struct sigaction& action) {
    const Set bit = bit_of(signal);
    const std::atomic_ref ignored(family::mailbox().ignored);
    const bool ignores = action.sa_handler == SIG_IGN;
    const bool handles = !ignores && action.sa_handler != SIG_DFL;
    handlers[std::size_t(signal)] = action;
    handled = handles ? handled | bit : handled & ~bit;
    ignored |= ignores ? bit : 0;
    if (ignores || (!handles && (family::harmless_signals & bit) != 0)) {
        discard(bit);
    }
    follow_masks();
    ignored &= ignores ? all : ~bit;
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
    if (!is_signal(signal) || (action != nullptr && (catchable & bit_of(signal)) == 0)) {
        return fail(EINVAL);
    }
    const bool handles =
        action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
    if (handles) {
        share_library();
    }
    const Hold hold;
    const Locked locked{threads_lock};
    if (handles && !start_listener()) {
        return fail(EAGAIN);
    }
    const struct sigaction before = action_of(signal);
    if (action != nullptr) {
        set_action(signal, *action);
    }
    if (old != nullptr) {
        *old = before;
    }
    return 0;
}

// As in glibc and BSD: the handler stays, and calls are restarted.
_sig_func_ptr signal(int number, _sig_func_ptr handler) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = is_signal(number) && (interrupting & bit_of(number)) != 0 ? 0 : SA_RESTART;
    return sigaction(number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

int siginterrupt(int signal, int interrupts) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0) {
        return -1;
    }
    interrupting = interrupts != 0 ? interrupting | bit_of(signal) : interrupting & ~bit_of(signal);
    action.sa_flags =
        interrupts != 0 ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return sigaction(signal, &action, nullptr);
}

int pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) {
    const Hold hold;
    const Locked locked{threads_lock};
    ThreadState& self = own_state();
    const Set before = self.blocked;
    if (signals != nullptr) {
        if (how != SIG_SETMASK && how != SIG_BLOCK && how != SIG_UNBLOCK) {
            return EINVAL;
        }
        const Set kept = how == SIG_SETMASK ? 0 : before;
        self.blocked = (how == SIG_UNBLOCK ? kept & ~*signals : kept | *signals) & catchable;
        follow_masks();
    }
    if (old != nullptr) {
        *old = before;
    }
    return 0;
}

int sigprocmask(int how, const sigset_t* signals, sigset_t* old) {
    return pthread_sigmask(how, signals, old) == 0 ? 0 : fail(EINVAL);
}

int sigpending(sigset_t* signals) {
    const Locked locked{threads_lock};
    *signals = (own_state().pending | family::mailbox().pending) & own_state().blocked;
    return 0;
}

__sigjmp_buf* __save_signal_mask(sigjmp_buf place, int saves_mask) {
    place->__has_mask = saves_mask;
    place->__mask = own_state().blocked;
    return place;
}

void siglongjmp(sigjmp_buf place, int value) {
    if (place->__has_mask != 0) {
        pthread_sigmask(SIG_SETMASK, &place->__mask, nullptr);
    }
    longjmp(place->__registers, value != 0 ? value : 1);
}

int sigemptyset(sigset_t* signals) {
    *signals = 0;
    return 0;
}

int sigfillset(sigset_t* signals) {
    *signals = all;
    return 0;
}

int sigaddset(sigset_t* signals, int signal) {
    return is_signal(signal) ? (*signals |= bit_of(signal), 0) : fail(EINVAL);
}

int sigdelset(sigset_t* signals, int signal) {
    return is_signal(signal) ? (*signals &= ~bit_of(signal), 0) : fail(EINVAL);
}

int sigismember(const sigset_t* signals, int signal) {
    return is_signal(signal) ? static_cast<int>((*signals >> signal) & 1) : fail(EINVAL);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
