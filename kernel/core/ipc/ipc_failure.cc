// The ways in which an IPC ends without its message: timeouts, aborts, overflows, lost partners.

#include "kernel/common/log.h"
#include "kernel/core/ipc/ipc_steps.h"
#include "kernel/core/ipc/message.h"
#include "kernel/core/tracing/trace.h"

namespace kernel::ipc {
namespace {

using l4::IpcCode;

void note_error(Thread& thread, IpcCode code, bool receiving, Word bytes_copied = 0) {
    const auto error = l4::IpcError::make(code, receiving, bytes_copied);
    trace::note(trace::record::failure, thread, error);
    thread.utcb->error_code = error.raw;
    thread.frame.r9 |= l4::Tag::error_flag;
}

void halt_for_want_of_partner(Thread& thread) {
    if (thread.id == interface_page().root_task_id() && thread.errand == Errand::exception) {
        panic("the root task has exception ", thread.frame.vector, " at ", thread.frame.rip);
    }
    thread.halted = true;
    if (thread.halt_was_reported) { // or else resuming it again and again would flood the port
        return;
    }
    thread.halt_was_reported = true;
    if (thread.errand == Errand::page_fault) {
        serial::write_line("kernel: thread ", thread.id.raw, " has no pager for address ",
                           thread.fault.address, " at ", thread.frame.rip);
    } else if (thread.errand == Errand::exception) {
        serial::write_line("kernel: thread ", thread.id.raw, " has no handler for exception ",
                           thread.frame.vector, " at ", thread.frame.rip);
    }
}

void break_off_unfinished_message(Thread& thread) {
    if (thread.has_unfinished_message()) {
        const auto [sender, receiver] = take_up_message(thread);
        cut_short(sender, receiver, IpcCode::aborted, IpcCode::aborted);
    }
}

} // namespace

void cut_short(Thread& sender, Thread& receiver, IpcCode senders_code, IpcCode receivers_code) {
    if (sender.peer == &receiver) {
        sender.errand = receiver.errand = Errand::user;
        sender.peer = receiver.peer = nullptr;
    }
    note_error(sender, senders_code, false, sender.progress.total);
    finish(sender);
    if (receiver.errand == Errand::user) {
        message::deliver(sender, receiver);
        note_error(receiver, receivers_code, true, sender.progress.total);
    } else if (receiver.peer != nullptr) {
        // A pager's answer failed. The copy that it was to serve tries again, and faults again.
        add_step(receiver, State::about_to_copy);
        return;
    }
    finish(receiver);
}

void abandon_copy(Thread& thread, IpcCode senders_code, IpcCode receivers_code) {
    Thread& sender = thread.sends_to_peer ? thread : *thread.peer;
    Thread& receiver = *sender.peer;
    // The side that faulted may be in the middle of its pager's answer.
    break_off_unfinished_message(sender);
    break_off_unfinished_message(receiver);
    unblock(sender);
    unblock(receiver);
    cut_short(sender, receiver, senders_code, receivers_code);
}

void time_out_copy(Thread& thread) {
    const Thread& sender = thread.sends_to_peer ? thread : *thread.peer;
    constexpr auto own = IpcCode::own_transfer_timeout;
    constexpr auto partners = IpcCode::partner_transfer_timeout;
    const bool senders = sender.progress.deadline_is_senders;
    abandon_copy(thread, senders ? own : partners, senders ? partners : own);
}

void fail(Thread& thread, IpcCode code, bool receiving) {
    if (thread.peer != nullptr) {
        abandon_copy(thread, IpcCode::aborted, IpcCode::aborted);
        return;
    }
    if (thread.has_unfinished_message()) {
        break_off_unfinished_message(thread);
        return;
    }
    unblock(thread);
    if (thread.errand == Errand::user) {
        // After the fast path, the frame holds none of this call's registers.
        const Word empty[l4::register_message_words] = {};
        if (receiving) {
            thread.frame.set_message(empty);
        }
        thread.frame.rsi = 0;
        note_error(thread, code, receiving);
    } else if (code == IpcCode::no_partner && thread.errand != Errand::interrupt) {
        halt_for_want_of_partner(thread);
    }
    finish(thread);
}

Phase phase_of(const Thread& thread) {
    if (thread.peer != nullptr) {
        return thread.sends_to_peer ? Phase::sending : Phase::receiving;
    }
    if (thread.unfinished == Unfinished::receiving) {
        return Phase::receiving;
    }
    if (thread.state == State::queued || thread.unfinished == Unfinished::sending) {
        return Phase::sending;
    }
    return thread.state == State::waiting ? Phase::receiving : Phase::none;
}

void abort(Thread& thread) {
    if (const Phase phase = phase_of(thread); phase != Phase::none) {
        fail(thread, IpcCode::cancelled, phase == Phase::receiving);
        take_steps();
    }
}

void time_out(Thread& thread) {
    if (thread.peer != nullptr) {
        time_out_copy(thread);
    } else {
        fail(thread, IpcCode::timeout, thread.state == State::waiting);
    }
}

void disconnect(Thread& thread) {
    abort(thread);
    while (Thread* sender = thread.senders.first()) {
        fail(*sender, IpcCode::no_partner, false);
    }
    for (Thread* other = all_threads.first(); other != nullptr; other = all_threads.after(*other)) {
        if (other->state == State::waiting && other->partner.number() == thread.id.number()) {
            fail(*other, IpcCode::no_partner, true);
        }
    }
}

} // namespace kernel::ipc
