// Signals. One for the program as a whole waits in its mailbox (<task/family.h>), and one for a
// thread in that thread's state. Whoever puts it there alerts a thread, which takes it out and runs
// the handler when it holds no lock of the libraries.
//
// All here is under threads_lock.
#pragma once

#include <task/family.h>

#include <csignal>

#include "libl4/task/threads/state.h"

namespace task::runtime::signals {

using family::bit_of;
using Set = std::uint64_t;

inline constexpr Set all = (Set{1} << NSIG) - 2;
inline constexpr Set catchable = all & ~bit_of(SIGKILL) & ~bit_of(SIGSTOP);

constexpr bool is_signal(int number) {
    return number > 0 && number < NSIG;
}

// Of the signals that have a handler. The mailbox says which are ignored.
extern std::array<struct sigaction, NSIG> handlers;
extern Set handled;

// After any change of handlers, masks or threads: tells the root task which signals to leave to the
// program, and alerts a thread for each that is pending.
void follow_masks();

// `sender` is 0 for a timer.
void post_to_program(int signal, pid_t sender);
void post_to_thread(ThreadState& thread, int signal);

// Takes the lowest of those signals that is pending for the calling thread. False if none is.
bool take(Set wanted, siginfo_t& taken);

// diversion.cc. Makes a thread that is computing run its handlers.
void divert(ThreadState& thread);

// listener.cc. Starts the thread that hears of signals from outside, and keeps the timer.
// share_library() comes before the lock.
[[nodiscard]] bool start_listener();

} // namespace task::runtime::signals
