#include "kernel/core/threads/accounts.h"

#include "kernel/core/machine/clock.h"
#include "kernel/core/threads/thread_control.h"

namespace kernel::accounts {

Thread* payer;

namespace {

Word charged_until;

void charge(Word now) {
    if (payer != nullptr) {
        payer->processor_time += now - charged_until;
        payer->space->processor_time += now - charged_until;
    }
    charged_until = now;
}

bool waits_for(const Thread& thread, l4::ThreadId partner) {
    return thread.state == State::waiting && thread.partner == partner;
}

} // namespace

void close(Word now) {
    charge(now);
    if (payer != nullptr) {
        // One that waits for anyone is a server in all but name, and will work for its caller.
        payer->is_former_payer = !waits_for(*payer, l4::ThreadId::any());
        payer = nullptr;
    }
}

// With no payer so far, the turn began in a server, which is now answering `next`.
void change_payer(Thread& next) {
    next.is_former_payer = false;
    if (payer != nullptr) {
        if (waits_for(*payer, next.id)) {
            return;
        }
        close(clock::now());
    }
    payer = &next;
}

void forget(const Thread& thread) {
    if (payer == &thread) {
        close(clock::now());
    }
}

void tell(Thread& caller) {
    const Thread* thread = threads::find({caller.frame.rdi}, caller);
    if (thread == nullptr || !thread->has_account ||
        (thread->space != caller.space && !caller.space->is_privileged())) {
        return set_result(caller, l4::Error::bad_thread);
    }
    note(caller);
    if (payer != nullptr) {
        charge(clock::now());
    }
    caller.frame.rdx = thread->processor_time;
    caller.frame.rsi = thread->space->processor_time;
    set_result(caller, l4::Error::none);
}

} // namespace kernel::accounts
