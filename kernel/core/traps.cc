// Exceptions and interrupts.

#include "kernel/common/log.h"
#include "kernel/core/ipc/interrupts.h"
#include "kernel/core/ipc/ipc.h"
#include "kernel/core/machine/fpu.h"
#include "kernel/core/machine/lines.h"
#include "kernel/core/memory/mapping.h"
#include "kernel/core/threads/scheduler.h"
#include "kernel/core/tracing/trace.h"

extern "C" {
/// A page fault in the instructions from `start` up to `end` continues at `recovery`.
struct UserAccess {
    l4::Word start, end, recovery;
};
extern const UserAccess user_accesses[3];
l4::Word copy_or_fault(l4::Word to, l4::Word from, l4::Word size);
}

namespace kernel {
namespace {

enum Vector : std::uint8_t {
    debug = 1,
    non_maskable = 2,
    invalid_opcode = 6,
    fpu_unavailable = 7,
    double_fault = 8,
    page_fault = 14,
    machine_check = 18,
};

bool is_device_interrupt(Word vector) {
    return vector >= lines::first_vector;
}

bool recover_from_user_access(Frame& frame) {
    for (const auto& [start, end, recovery] : user_accesses) {
        if (frame.rip >= start && frame.rip < end) {
            frame.rip = recovery;
            return true;
        }
    }
    return false;
}

void handle_kernel_trap(Frame& frame) {
    if (is_device_interrupt(frame.vector)) { // in the idle loop, or between pieces of work
        interrupts::handle(frame.vector);
    } else if (frame.vector == page_fault && recover_from_user_access(frame)) {
        return;
    } else if (frame.vector != debug) { // which a user can delay into the kernel with MOV SS
        panic("exception ", frame.vector, " at ", frame.rip, ", error code ", frame.error_code,
              ", address ", x86::fault_address());
    }
}

/// `lock; nop` asks for the KIP.
bool emulate_kernel_interface(Thread& thread) {
    Frame& frame = thread.frame;
    std::uint16_t instruction = 0;
    if (!is_user_range(frame.rip, sizeof instruction) ||
        copy_or_fault(Word(&instruction), frame.rip, sizeof instruction) != 0 ||
        instruction != 0x90F0) {
        return false;
    }
    const l4::Kip& kip = interface_page();
    frame.rip += sizeof instruction;
    frame.rax = thread.space->kip_address();
    frame.rcx = Word(std::int32_t(kip.api_version));
    frame.rdx = kip.api_flags;
    frame.rsi = kip.kernel().id;
    return true;
}

void handle_page_fault(Thread& thread) {
    constexpr Word was_write = 1 << 1;
    constexpr Word was_fetch = 1 << 4;
    const Word address = x86::fault_address();
    Word access = l4::rights::read;
    if ((thread.frame.error_code & was_write) != 0) {
        access = l4::rights::write;
    } else if ((thread.frame.error_code & was_fetch) != 0) {
        access = l4::rights::execute;
    }
    trace::note(trace::record::page_fault, thread, PageFault{address, access});
    const Word page = address & ~(l4::page_size - 1);
    if (thread.space->is_sigma0() && address < user_limit &&
        mapping::provide_physical(*thread.space, {page, page + l4::page_size})) {
        return;
    }
    ipc::report_page_fault(thread, {address, access});
}

void handle_user_trap(Thread& thread) {
    const Word vector = thread.frame.vector;
    if (is_device_interrupt(vector)) {
        interrupts::handle(vector);
    } else if (vector == page_fault) {
        handle_page_fault(thread);
    } else if (vector == fpu_unavailable) {
        fpu::hand_to(thread);
    } else if (vector != invalid_opcode || !emulate_kernel_interface(thread)) {
        ipc::report_exception(thread);
    }
}

} // namespace

extern "C" void handle_trap(Frame& frame) {
    if (frame.vector == non_maskable) {
        return; // nothing of ours
    }
    const bool from_user = (frame.cs & 3) != 0 || (frame.rflags & x86::virtual_8086) != 0;
    if (!from_user || frame.vector == double_fault || frame.vector == machine_check) {
        handle_kernel_trap(frame);
        return;
    }
    x86::copy_words(&current->frame.rbx, &frame.rbx, sizeof frame / sizeof(Word));
    threads::undo_virtual_8086(*current);
    handle_user_trap(*current);
    scheduler::run();
}

} // namespace kernel
