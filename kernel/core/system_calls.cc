// From the entry code to each system call.

#include <l4/ipc.h>

#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/clock.h"
#include "kernel/core/memory/mapping.h"
#include "kernel/core/threads/accounts.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/threads/thread_control.h"
#include "kernel/core/tracing/trace.h"

namespace kernel {
namespace {

[[gnu::flatten]] void unmap(Thread& caller) {
    const Word count = l4::bit_field(caller.frame.rdx, 0, 6) + 1;
    caller.frame.get_message(caller.message);
    for (Word i = l4::register_message_words; i < count; ++i) {
        caller.message[i] = caller.utcb->mr[i];
    }
    caller.unmapping = {.rest = Region::of({caller.message[0]})};
    continue_unmap(caller);
}

void count_memory(Thread& caller) {
    if (!caller.space->is_privileged()) {
        return set_result(caller, l4::Error::no_privilege);
    }
    Space::free_all_empty_tables();
    Frame& frame = caller.frame;
    const Thread* member = threads::find({frame.rdi}, caller);
    frame.rdx = pool::total_pages();
    frame.rsi = pool::total_pages() - pool::free_pages();
    frame.r8 = Space::unprivileged_pages();
    frame.r9 = member != nullptr && member->space != nullptr ? member->space->pages() : 0;
    set_result(caller, l4::Error::none);
}

void name_thread(Thread& caller) {
    const Word length = caller.frame.rsi;
    if (!caller.space->is_privileged()) {
        return set_result(caller, l4::Error::no_privilege);
    }
    if (length > l4::max_trace_name_bytes) {
        return set_result(caller, l4::Error::bad_parameter);
    }
    trace::name({caller.frame.rdi}, caller.utcb->mr, length);
    set_result(caller, l4::Error::none);
}

void set_thread_pointer(Thread& caller) {
    if (caller.frame.rdi >= user_limit) {
        return set_result(caller, l4::Error::bad_parameter);
    }
    caller.thread_pointer = caller.frame.rdi;
    caller.set_cr0(caller.cr0);
    set_result(caller, l4::Error::none);
}

/// SYSCALL anywhere but in a stub is an invalid instruction.
void reject(Thread& caller) {
    constexpr Word invalid_opcode = 6;
    Frame& frame = caller.frame;
    threads::undo_virtual_8086(caller);
    frame.vector = invalid_opcode;
    frame.rcx = frame.rbp = frame.r11 = 0;
    frame.rip -= SYSCALL_SIZE;
    ipc::report_exception(caller);
}

void dispatch(Thread& caller, l4::SystemCall call) {
    Frame& frame = caller.frame;
    switch (call) {
    case l4::SystemCall::ipc:
    case l4::SystemCall::lipc:
        return ipc::system_call(caller);
    case l4::SystemCall::unmap:
        return unmap(caller);
    case l4::SystemCall::space_control:
        return space_control(caller);
    case l4::SystemCall::thread_control:
        return thread_control(caller);
    case l4::SystemCall::exchange_registers:
        return exchange_registers(caller);
    case l4::SystemCall::schedule:
        return schedule(caller);
    case l4::SystemCall::thread_switch:
        return scheduler::yield_to(threads::find({frame.rdi}, caller));
    case l4::SystemCall::system_clock:
        frame.rax = clock::now();
        return;
    case l4::SystemCall::processor_control:
        return processor_control(caller);
    case l4::SystemCall::memory_control:
        // There are no cache attributes to choose from.
        frame.rdx = 0;
        return set_result(caller, caller.space->is_privileged() ? l4::Error::bad_parameter
                                                                : l4::Error::no_privilege);
    }
}

} // namespace

void continue_unmap(Thread& caller) {
    const Word count = l4::bit_field(caller.frame.rdx, 0, 6) + 1;
    const bool own_too = l4::bit_field(caller.frame.rdx, 6, 1) != 0;
    auto& [index, rest, accesses] = caller.unmapping;
    bool tlb_is_stale = false;
    for (;;) {
        const l4::Fpage page{caller.message[index]};
        accesses |= mapping::unmap(*caller.space, rest, page.rights(), own_too, tlb_is_stale);
        if (rest.size() != 0) {
            break;
        }
        trace::note(trace::record::unmap, caller, page, own_too);
        (index < l4::register_message_words ? caller.message[index] : caller.utcb->mr[index]) =
            page.with_rights(accesses).raw;
        if (++index == count) {
            break;
        }
        rest = Region::of({caller.message[index]});
        accesses = 0;
    }
    if (tlb_is_stale) {
        x86::flush_tlb();
    }
    if (index != count) {
        caller.unfinished = Unfinished::unmap;
        return;
    }
    caller.unfinished = Unfinished::nothing;
    caller.frame.set_message(caller.message);
    caller.frame.rdi = caller.local_id.raw;
}

extern "C" [[noreturn]] void handle_system_call(Thread& caller) {
    const Word stub = (caller.frame.rip - STUB_PAGE) / STUB_SIZE;
    caller.frame.vector = SYSTEM_CALL_VECTOR;
    if (stub < l4::system_call_count) {
        dispatch(caller, l4::SystemCall(stub));
    } else if (stub == NAME_STUB) {
        name_thread(caller);
    } else if (stub == MEMORY_STUB) {
        count_memory(caller);
    } else if (stub == THREAD_POINTER_STUB) {
        set_thread_pointer(caller);
    } else if (stub == TIME_STUB) {
        accounts::tell(caller);
    } else {
        reject(caller);
    }
    scheduler::run();
}

} // namespace kernel
