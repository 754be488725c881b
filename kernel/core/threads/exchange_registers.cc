#include <l4/syscalls.h>

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/threads/thread_control.h"

namespace kernel {
namespace {

namespace exchange = l4::exchange;

bool may_exchange(const Thread& caller, const Thread& thread) {
    if (thread.utcb == nullptr) {
        return false;
    }
    const Thread* pager = threads::find(thread.utcb->pager, thread);
    return thread.space == caller.space || (pager != nullptr && pager->space == caller.space);
}

l4::ThreadRegisters read_registers(const Thread& thread) {
    const ipc::Phase phase = ipc::phase_of(thread);
    return {.control = (thread.halted ? exchange::halted : 0) |
                       (phase == ipc::Phase::receiving ? exchange::receiving : 0) |
                       (phase == ipc::Phase::sending ? exchange::sending : 0),
            .stack_pointer = thread.frame.rsp,
            .instruction_pointer = thread.frame.rip,
            .flags = thread.frame.rflags,
            .user_handle = thread.utcb->user_handle,
            .pager = thread.utcb->pager};
}

void write_registers(Thread& thread, const l4::ThreadRegisters& values) {
    const auto asked = [&values](Word bit) { return (values.control & bit) != 0; };
    if (asked(exchange::set_stack_pointer)) {
        thread.frame.rsp = values.stack_pointer;
    }
    if (asked(exchange::set_instruction_pointer)) {
        thread.frame.set_instruction_pointer(values.instruction_pointer);
    }
    if (asked(exchange::set_flags)) {
        thread.frame.set_flags(values.flags);
    }
    if (asked(exchange::set_user_handle)) {
        thread.utcb->user_handle = values.user_handle;
    }
    if (asked(exchange::set_pager)) {
        thread.utcb->pager = values.pager;
    }
    if (asked(exchange::set_halted)) {
        thread.halted = asked(exchange::halted);
        scheduler::update(thread);
    }
}

} // namespace

void exchange_registers(Thread& caller) {
    Frame& frame = caller.frame;
    const l4::ThreadId id{frame.rax};
    Thread* thread = threads::find(id, caller);
    if (thread == nullptr || !may_exchange(caller, *thread)) {
        set_result(caller, l4::Error::bad_thread);
        return;
    }
    const l4::ThreadRegisters old = read_registers(*thread);
    if ((frame.rsi & old.control & exchange::abort_ipc) != 0) {
        ipc::abort(*thread);
    }
    write_registers(*thread, {frame.rsi, frame.rdx, frame.r8, frame.r9, frame.r10, {frame.rdi}});

    frame.rax = (id.is_global() ? thread->local_id : thread->id).raw;
    frame.rsi = old.control;
    frame.rdx = old.stack_pointer;
    frame.r8 = old.instruction_pointer;
    frame.r9 = old.flags;
    frame.r10 = old.user_handle;
    frame.rdi = old.pager.raw;
}

} // namespace kernel
