// The Schedule system call.

#include <l4/syscalls.h>

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/threads/thread_control.h"

namespace kernel {
namespace {

using l4::ThreadState;

/// Callers may pass -1 in 32 bits.
bool is_kept(Word argument) {
    return std::uint32_t(argument) == std::uint32_t(l4::keep);
}

ThreadState state_of(const Thread& thread) {
    const bool copying = thread.peer != nullptr || thread.has_unfinished_message();
    switch (ipc::phase_of(thread)) {
    case ipc::Phase::sending:
        return copying ? ThreadState::sending : ThreadState::queued_to_send;
    case ipc::Phase::receiving:
        return copying ? ThreadState::receiving : ThreadState::waiting;
    default:
        return thread.can_run() ? ThreadState::running : ThreadState::inactive;
    }
}

l4::Error apply(const Thread& caller, Thread& thread) {
    const Thread* owner = threads::find(thread.scheduler);
    if (!caller.space->is_privileged() && (owner == nullptr || owner->space != caller.space)) {
        return l4::Error::no_privilege;
    }
    const Frame& frame = caller.frame;
    const auto priority = int(l4::bit_field(frame.rsi, 0, 9));
    const int ceiling =
        caller.space->is_privileged() ? scheduler::highest_priority : caller.priority;
    const l4::Time slice{std::uint16_t(frame.rdx >> 16)};
    const l4::Time quantum{std::uint16_t(frame.rdx)};
    if ((!is_kept(frame.rsi) && priority > ceiling) ||
        (!is_kept(frame.r8) && l4::bit_field(frame.r8, 0, 16) != 0) ||
        (!is_kept(frame.rdx) && (slice.is_point() || slice.is_zero() || quantum.is_point()))) {
        return l4::Error::bad_parameter;
    }
    if (!is_kept(frame.rsi)) {
        scheduler::set_priority(thread, priority);
    }
    if (!is_kept(frame.rdx)) {
        // A shorter slice could end before its thread had run an instruction.
        constexpr Word shortest_slice = 100;
        thread.time_slice = slice.deadline(0) < shortest_slice ? shortest_slice : slice.deadline(0);
        thread.total_quantum = quantum.deadline(0);
        thread.turn_end = 0;
    }
    return l4::Error::none;
}

} // namespace

void schedule(Thread& caller) {
    Thread* thread = threads::find({caller.frame.rdi}, caller);
    if (thread == nullptr) {
        set_result(caller, l4::Error::bad_thread);
        return;
    }
    const Word time_left = Word{l4::Time::period(scheduler::slice_left(*thread)).raw} << 16 |
                           l4::Time::period(thread->total_quantum).raw;
    const l4::Error error = apply(caller, *thread);
    set_result(caller, error);
    if (error == l4::Error::none) {
        caller.frame.rax = Word(state_of(*thread));
        caller.frame.rdx = time_left;
    }
}

} // namespace kernel
