// ExchangeRegisters sets another thread's instruction pointer and gives the old one, in one step.
// The thread goes on at `enter`, which saves all else. One that is in an IPC finishes it first.
#include <l4/syscalls.h>

#include <cstring>

#include "libl4/task/signals/signals.h"

namespace task::runtime::signals {
namespace {

[[gnu::used]] void run_diverted(l4::Word& way_back) asm("run_diverted");

void run_diverted(l4::Word& way_back) {
    l4::Utcb interrupted = l4::utcb(); // it may be in the middle of a message
    ThreadState& self = own_state();
    while (self.diverted_from == 0) {
        l4::yield();
    }
    way_back = self.diverted_from.exchange(0);
    self.is_diverted = false;
    if (self.holds == 0 && self.is_alerted) {
        l4::utcb().accept(l4::Acceptor::untyped_only());
        run_handlers();
    }
    l4::utcb() = interrupted;
}

// Leaves the red zone alone, and puts the way back just below it.
[[gnu::naked]] void enter() {
    asm("lea -136(%rsp), %rsp; pushfq;"
        ".irp r, rbx, rbp, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;"
        "push %\\r; .endr;"
        "mov %rsp, %rbp;"
        ".cfi_def_cfa %rbp, 264; .cfi_offset %rip, -136; .cfi_offset %rbp, -160;"
        "sub $512, %rsp; and $-16, %rsp; fxsave64 (%rsp); emms; cld;"
        "lea 128(%rbp), %rdi; call run_diverted;"
        "fxrstor64 (%rsp); mov %rbp, %rsp;"
        ".irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp, rbx;"
        "pop %\\r; .endr;"
        "popfq; ret $128");
}

} // namespace

void divert(ThreadState& thread) {
    if (!thread.is_diverted.exchange(true)) {
        const l4::ThreadRegisters change{.control = l4::exchange::set_instruction_pointer,
                                         .instruction_pointer = reinterpret_cast<l4::Word>(enter)};
        thread.diverted_from =
            l4::exchange_registers(id_of(thread), change).old.instruction_pointer;
    }
}

} // namespace task::runtime::signals
