// From a signal to its handler or its default action.
#include <task/task.h>

#include <bit>
#include <cerrno>

#include "libl4/task/runtime.h"
#include "libl4/task/signals/signals.h"

namespace task::runtime::signals {

std::array<struct sigaction, NSIG> handlers;
Set handled = 0;

namespace {

// The root task sets its bits at any time.
std::atomic_ref<Set> program_pending() {
    return std::atomic_ref(family::mailbox().pending);
}

// A child starts with its parent's mask.
[[gnu::constructor(101)]] void enrol_main_thread() {
    own_state().takes_signals = true;
    own_state().blocked = family::mailbox().caught & catchable;
}

void act_by_default(int signal) {
    if (((family::mailbox().ignored | family::harmless_signals) & bit_of(signal)) != 0) {
        return;
    }
    if (signal == SIGABRT) {
        crash();
    }
    family::die_of(signal);
}

// False if no signal is due.
bool run_next(ThreadState& self) {
    siginfo_t signal{};
    struct sigaction action{};
    const Set mask = self.blocked;
    {
        const Locked locked{threads_lock};
        self.is_alerted = false;
        if (!take(~(mask | self.awaited), signal)) {
            return false;
        }
        const Set bit = bit_of(signal.si_signo);
        if ((handled & bit) == 0) {
            act_by_default(signal.si_signo);
            return true;
        }
        action = handlers[std::size_t(signal.si_signo)];
        handled &= (action.sa_flags & SA_RESETHAND) != 0 ? ~bit : all;
        self.blocked |=
            (action.sa_mask | ((action.sa_flags & SA_NODEFER) != 0 ? 0 : bit)) & catchable;
        ++self.handled;
        self.interrupted += (action.sa_flags & SA_RESTART) != 0 ? 0 : 1;
        follow_masks();
    }
    if ((action.sa_flags & SA_SIGINFO) != 0) {
        action.sa_sigaction(signal.si_signo, &signal, nullptr);
    } else {
        action.sa_handler(signal.si_signo);
    }
    const Locked locked{threads_lock};
    self.blocked = mask;
    follow_masks();
    self.is_alerted = false; // the loop looks next, so signals in a row don't deepen the stack
    return true;
}

Wait run_all() {
    ThreadState& self = own_state();
    const int error = errno;
    const unsigned handled_before = self.handled;
    const unsigned interrupted_before = self.interrupted;
    while (run_next(self)) {
    }
    errno = error;
    if (self.interrupted != interrupted_before) {
        return Wait::interrupted;
    }
    return self.handled != handled_before ? Wait::restartable : Wait::over;
}

// A thread with holds looks for itself when it drops the last, or before it sleeps.
void alert(ThreadState& thread) {
    run_handlers = run_all;
    thread.is_alerted = true;
    if (&thread == &own_state()) {
        return;
    }
    if (thread.holds == 0) {
        divert(thread);
    } else {
        rouse(thread);
    }
}

// One in sigwait, else the caller, else the first that doesn't block it.
ThreadState* recipient_of(Set signal) {
    ThreadState* chosen = nullptr;
    for (ThreadState& thread : thread_states) {
        if ((thread.awaited & signal) != 0) {
            return &thread;
        }
        if (thread.takes_signals && (thread.blocked & signal) == 0 &&
            (chosen == nullptr || &thread == &own_state())) {
            chosen = &thread;
        }
    }
    return chosen;
}

} // namespace

void follow_masks() {
    Set blocked_by_all = catchable;
    Set awaited = 0;
    for (const ThreadState& thread : thread_states) {
        blocked_by_all &= thread.takes_signals ? thread.blocked : all;
        awaited |= thread.awaited;
    }
    std::atomic_ref(family::mailbox().caught) = handled | blocked_by_all | awaited;
    for (Set rest = program_pending(); rest != 0; rest &= rest - 1) {
        if (ThreadState* thread = recipient_of(rest & -rest)) {
            alert(*thread);
        }
    }
    if (ThreadState& self = own_state(); (self.pending & ~self.blocked) != 0) {
        alert(self);
    }
}

void post_to_program(int signal, pid_t sender) {
    family::mailbox().senders[std::size_t(signal)] = sender;
    program_pending() |= bit_of(signal);
    follow_masks();
}

void post_to_thread(ThreadState& thread, int signal) {
    thread.pending |= bit_of(signal);
    if (((~thread.blocked | thread.awaited) & bit_of(signal)) != 0) {
        alert(thread);
    }
}

bool take(Set wanted, siginfo_t& taken) {
    ThreadState& self = own_state();
    const bool takes_any = self.takes_signals || self.awaited != 0;
    const Set due = (self.pending | (takes_any ? program_pending().load() : 0)) & wanted & all;
    if (due == 0) {
        return false;
    }
    const int signal = std::countr_zero(due);
    if ((self.pending & bit_of(signal)) != 0) {
        self.pending &= ~bit_of(signal);
        taken = {
            .si_signo = signal, .si_code = SI_TKILL, .si_pid = family::process_of(task::self())};
    } else {
        program_pending() &= ~bit_of(signal);
        const pid_t sender = family::mailbox().senders[std::size_t(signal)];
        taken = {
            .si_signo = signal, .si_code = sender != 0 ? SI_USER : SI_KERNEL, .si_pid = sender};
    }
    return true;
}

} // namespace task::runtime::signals

using namespace task::runtime;

// In a call of the POSIX library, as for SIGPIPE, the handler runs when that call ends.
extern "C" int raise(int signal) {
    if (signal == SIGSTOP || (signal != 0 && !signals::is_signal(signal))) {
        return fail(signal == SIGSTOP ? ENOTSUP : EINVAL);
    }
    if (signal != 0) {
        const Hold hold;
        const Locked locked{threads_lock};
        signals::post_to_thread(own_state(), signal);
    }
    if (task::library_lock.__owner != own_index() + 1) {
        attend_to_signals();
    }
    return 0;
}
