// An IPC is a send phase and then a receive phase, and either may block. Since no thread has a
// kernel stack, a blocked phase is just the thread's state.
//
// Finishing one thread's send starts its receive, which may finish another's send, and so on. So
// that this never recurses, a thread with more to do goes on a list of steps, which every entry
// point works off before it returns.
//
// A page fault in a string copy sends the faulting thread on an errand to its pager, and suspends
// its peer, which also carries the transfer timeout. The answer continues the copy.

#include "kernel/core/ipc/ipc.h"

#include <l4/ipc.h>

#include "kernel/core/ipc/ipc_steps.h"
#include "kernel/core/ipc/message.h"
#include "kernel/core/ipc/transfer.h"
#include "kernel/core/tracing/trace.h"

namespace kernel::ipc {
namespace {

using l4::IpcCode;
using l4::ThreadId;

/// Blocks in `state`; false if the timeout has run out already.
bool block(Thread& thread, State state, l4::Time timeout) {
    if (timeout.is_zero()) {
        return false;
    }
    if (!timeout.is_never()) {
        const Word now = clock::now();
        const Word deadline = timeout.deadline(now);
        if (deadline <= now) {
            return false;
        }
        timeouts::start(thread, deadline);
    }
    thread.state = state;
    return true;
}

void begin_errand(Thread& thread, Errand errand, ThreadId server) {
    thread.errand = errand;
    thread.destination = server;
    trace::note_start_of_ipc(thread);
    add_step(thread, State::about_to_send);
}

/// Whether a receiver that waits for `receiver.partner` takes this sender's message.
bool accepts(const Thread& receiver, const Thread& sender) {
    // Two errands that answered each other could go on for ever without running any user code.
    if (sender.errand != Errand::user && receiver.errand != Errand::user) {
        return false;
    }
    const ThreadId wanted = receiver.partner;
    return wanted == ThreadId::any() || wanted == sender.id ||
           (wanted == sender.sending_as && sender.errand == Errand::user) ||
           (wanted == ThreadId::any_local() && sender.space == receiver.space);
}

void suspend_copy(Thread& sender, Thread& receiver, Thread& faulter) {
    trace::note(trace::record::page_fault, faulter, faulter.fault);
    sender.peer = &receiver;
    receiver.peer = &sender;
    sender.sends_to_peer = true;
    receiver.sends_to_peer = false;

    Progress& progress = sender.progress;
    const Word now = clock::now();
    if (progress.deadline == 0) {
        const Word senders = sender.utcb->transfer_timeouts.send().deadline(now);
        const Word receivers = receiver.utcb->transfer_timeouts.receive().deadline(now);
        progress.deadline_is_senders = senders <= receivers;
        progress.deadline = senders <= receivers ? senders : receivers;
    }
    if (progress.deadline <= now) {
        time_out_copy(sender);
        if (&receiver == current) { // the sender goes on first: programs for Pistachio count on it
            scheduler::yield_to(nullptr);
        }
        return;
    }
    timeouts::start(*faulter.peer, progress.deadline);
    begin_errand(faulter, Errand::page_fault, faulter.utcb->pager);
}

void complete(Thread& sender, Thread& receiver) {
    trace::note(trace::record::message, sender, receiver);
    message::deliver(sender, receiver);
    if (receiver.peer != nullptr) {
        add_step(receiver, State::about_to_copy);
    } else {
        finish(receiver);
    }

    if (sender.errand == Errand::user && l4::Tag{sender.message[0]}.propagated()) {
        Thread* origin = threads::find(sender.sending_as);
        if (origin != nullptr && origin->state == State::waiting && origin->partner == sender.id) {
            origin->partner = receiver.id;
        }
    }
    if (sender.errand != Errand::user) {
        sender.state = State::waiting;
        sender.partner = receiver.id;
    } else if (sender.source.is_nil()) {
        finish(sender);
    } else {
        add_step(sender, State::about_to_receive);
    }
}

void leave_unfinished(Thread& thread, Unfinished side, Thread& other) {
    thread.unfinished = side;
    thread.target = &other;
    thread.state = State::ready;
    scheduler::update(thread);
}

/// A thread whose pager's answer does not fit would only fault again. So its copy fails, or else
/// its page fault goes to its exception handler.
void refuse_mapping(Thread& sender, Thread& receiver) {
    const bool answers_fault = receiver.errand == Errand::page_fault;
    cut_short(sender, receiver, IpcCode::overflow, IpcCode::overflow);
    if (receiver.peer != nullptr) {
        abandon_copy(receiver, IpcCode::overflow, IpcCode::overflow);
    } else if (answers_fault) {
        scheduler::withdraw(receiver);
        begin_errand(receiver, Errand::exception, receiver.utcb->exception_handler);
    }
}

/// Both threads are suspended, and in no list.
void copy_items(Thread& sender, Thread& receiver) {
    switch (transfer::continue_items(sender, receiver)) {
    case transfer::Outcome::complete:
        complete(sender, receiver);
        break;
    case transfer::Outcome::paused:
        leave_unfinished(sender, Unfinished::sending, receiver);
        leave_unfinished(receiver, Unfinished::receiving, sender);
        break;
    case transfer::Outcome::mapping_refused:
        refuse_mapping(sender, receiver);
        break;
    case transfer::Outcome::overflow:
        cut_short(sender, receiver, IpcCode::overflow, IpcCode::overflow);
        break;
    case transfer::Outcome::sender_faulted:
        suspend_copy(sender, receiver, sender);
        break;
    case transfer::Outcome::receiver_faulted:
        suspend_copy(sender, receiver, receiver);
        break;
    }
}

void meet(Thread& sender, Thread& receiver) {
    unblock(sender);
    unblock(receiver);
    const l4::Tag tag{sender.message[0]};
    if (sender.errand != Errand::user || tag.typed() == 0) {
        complete(sender, receiver);
        return;
    }
    sender.progress = {.item = 1 + tag.untyped(), .buffer = 1};
    copy_items(sender, receiver);
}

void send(Thread& sender) {
    Thread* receiver = threads::find(sender.destination, sender);
    if (receiver == nullptr || !threads::may_reach(sender, *receiver)) {
        fail(sender, IpcCode::no_partner, false);
    } else if (receiver->state == State::waiting && accepts(*receiver, sender)) {
        meet(sender, *receiver);
    } else if (block(sender, State::queued,
                     sender.errand == Errand::user ? sender.timeouts.send() : l4::Time::never())) {
        sender.target = receiver;
        receiver->senders.push_back(sender);
    } else {
        fail(sender, IpcCode::timeout, false);
    }
}

void receive(Thread& receiver) {
    receiver.partner = receiver.source;
    if (receiver.source != ThreadId::any() && receiver.source != ThreadId::any_local()) {
        const Thread* partner = threads::find(receiver.source, receiver);
        if (partner == nullptr) {
            fail(receiver, IpcCode::no_partner, true);
            return;
        }
        receiver.partner = partner->id;
    }
    for (Thread* sender = receiver.senders.first(); sender != nullptr;
         sender = receiver.senders.after(*sender)) {
        if (accepts(receiver, *sender)) {
            meet(*sender, receiver);
            return;
        }
    }
    if (!block(receiver, State::waiting, receiver.timeouts.receive())) {
        fail(receiver, IpcCode::timeout, true);
    }
}

/// For the thread whose pager has answered.
void resume_copy(Thread& faulter) {
    Thread& sender = faulter.sends_to_peer ? faulter : *faulter.peer;
    Thread& receiver = *sender.peer;
    timeouts::cancel(*faulter.peer);
    faulter.errand = Errand::user;
    sender.peer = receiver.peer = nullptr;
    copy_items(sender, receiver);
}

void run_errand(Thread& thread, Errand errand, ThreadId server) {
    begin_errand(thread, errand, server);
    take_steps();
}

/// A thread may speak for another of its own space, or to a receiver of its own space.
bool try_propagation(Thread& sender) {
    const Thread* origin = threads::find(sender.utcb->sender, sender);
    const Thread* receiver = threads::find(sender.destination, sender);
    if (origin == nullptr || receiver == nullptr ||
        (origin->space != sender.space && receiver->space != sender.space)) {
        return false;
    }
    sender.sending_as = origin->id;
    return true;
}

/// False if the tag counts more words than there are registers.
bool load_message(Thread& sender) {
    constexpr Word kernel_flags = 0xF000;
    const l4::Tag tag{sender.frame.r9};
    const unsigned count = 1 + tag.untyped() + tag.typed();
    if (count > l4::message_register_count) {
        return false;
    }
    sender.frame.r9 &= ~kernel_flags;
    sender.frame.get_message(sender.message);
    if (count > l4::register_message_words) {
        x86::copy_words(&sender.message[l4::register_message_words],
                        &sender.utcb->mr[l4::register_message_words],
                        count - l4::register_message_words);
    }
    sender.sending_as = sender.id;
    if (tag.propagated() && try_propagation(sender)) {
        sender.message[0] |= l4::Tag::propagated_flag;
    }
    return true;
}

} // namespace

void take_steps() {
    while (Thread* thread = steps.first()) {
        const State step = thread->state;
        unblock(*thread);
        if (step == State::about_to_send) {
            send(*thread);
        } else if (step == State::about_to_receive) {
            receive(*thread);
        } else {
            resume_copy(*thread);
        }
    }
}

void continue_message(Thread& thread) {
    const auto [sender, receiver] = take_up_message(thread);
    copy_items(sender, receiver);
    take_steps();
}

void system_call(Thread& caller) {
    trace::note_start_of_ipc(caller);
    caller.destination = {caller.frame.rsi};
    caller.source = {caller.frame.rdx};
    caller.timeouts = {caller.frame.r8};
    caller.state = State::suspended;
    if (caller.destination.is_nil() && caller.source.is_nil()) {
        caller.frame.r9 = 0;
        finish(caller);
    } else if (caller.destination.is_nil()) {
        receive(caller);
    } else if (load_message(caller)) {
        send(caller);
    } else {
        fail(caller, IpcCode::overflow, false);
    }
    take_steps();
}

void await_start(Thread& thread) {
    thread.errand = Errand::start;
    thread.source = thread.utcb->pager;
    thread.timeouts = l4::Timeouts::never();
    add_step(thread, State::about_to_receive);
    take_steps();
}

void report_page_fault(Thread& thread, PageFault fault) {
    thread.fault = fault;
    run_errand(thread, Errand::page_fault, thread.utcb->pager);
}

void report_exception(Thread& thread) {
    run_errand(thread, Errand::exception, thread.utcb->exception_handler);
}

void report_preemption(Thread& thread) {
    run_errand(thread, Errand::preemption, thread.scheduler);
}

void report_interrupt(Thread& interrupt) {
    unblock(interrupt);
    run_errand(interrupt, Errand::interrupt, interrupt.interrupt_handler);
}

void await_acknowledgement(Thread& interrupt) {
    unblock(interrupt);
    interrupt.errand = Errand::interrupt;
    finish(interrupt);
}

} // namespace kernel::ipc
