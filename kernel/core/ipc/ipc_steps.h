// What ipc.cc and ipc_failure.cc share. The former says how an IPC proceeds.
#pragma once

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/threads/timeouts.h"

namespace kernel::ipc {

inline constinit ThreadQueue steps;

inline void add_step(Thread& thread, State step) {
    thread.state = step;
    steps.push_back(thread);
}

/// Takes a thread in an IPC out of the lists that its state puts it in.
inline void unblock(Thread& thread) {
    timeouts::cancel(thread);
    if (thread.state == State::queued) {
        thread.target->senders.remove(thread);
    } else if (thread.state >= State::about_to_send) {
        steps.remove(thread);
    }
    thread.state = State::suspended;
}

/// The thread has nothing more to do in the kernel.
inline void finish(Thread& thread) {
    if (thread.errand == Errand::interrupt) {
        thread.state = State::waiting;
        thread.partner = thread.interrupt_handler;
        return;
    }
    if (thread.errand == Errand::user) {
        thread.frame.vector = SYSTEM_CALL_VECTOR;
        thread.frame.rdi = thread.local_id.raw;
    }
    thread.errand = Errand::user;
    thread.state = State::ready;
    scheduler::update(thread);
}

struct Sides {
    Thread& sender;
    Thread& receiver;
};

/// Takes both sides of the thread's unfinished message from the scheduler, and suspends them.
inline Sides take_up_message(Thread& thread) {
    Thread& sender = thread.unfinished == Unfinished::sending ? thread : *thread.target;
    const auto suspend = [](Thread& side) -> Thread& {
        scheduler::withdraw(side);
        side.unfinished = Unfinished::nothing;
        side.state = State::suspended;
        return side;
    };
    return {suspend(sender), suspend(*sender.target)};
}

void take_steps();

/// Ends the IPC of a thread in any state of it.
void fail(Thread& thread, l4::IpcCode code, bool receiving);
/// Ends a message in its typed items. The receiver still gets the words.
void cut_short(Thread& sender, Thread& receiver, l4::IpcCode senders_code,
               l4::IpcCode receivers_code);
/// Ends the string copy, held up by a page fault, that `thread` is one side of.
void abandon_copy(Thread& thread, l4::IpcCode senders_code, l4::IpcCode receivers_code);
void time_out_copy(Thread& thread);

} // namespace kernel::ipc
