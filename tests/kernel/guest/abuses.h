// Instruction sequences that have broken kernels, and the exception that each must end in.
#pragma once

#include <l4/syscalls.h>

namespace test {

struct Abuse {
    l4::Word vector;
    l4::Word other_vector; // where processors differ
    void (*commit)();
};

// Each ends in an invalid opcode if nothing else stops it. %rax holds a system call's entry.
#define ABUSE(vector, other_vector, text)                                                          \
    Abuse {                                                                                        \
        vector, other_vector, [] {                                                                 \
            asm volatile(text "; ud2" : : "a"(l4::kip().entry(l4::SystemCall::system_clock)));     \
        }                                                                                          \
    }

inline constexpr Abuse abuses[] = {
    // Flags that the kernel must not inherit: trap, nested task, alignment check, direction.
    ABUSE(1, 1, "pushf; orl $0x100, (%%rsp); popf; call *%%rax"),
    ABUSE(1, 6, "pushf; orl $0x100, (%%rsp); popf; syscall"),
    ABUSE(6, 6, "pushf; orl $0x44400, (%%rsp); popf; call *%%rax; lock; nop"),
    ABUSE(13, 13, "pushf; orl $0x4000, (%%rsp); popf; iretq"),
    // Loading ss holds a debug trap back until after the next instruction.
    ABUSE(1, 6, "mov %%ss, %%ebx; pushf; orl $0x100, (%%rsp); popf; mov %%ebx, %%ss; syscall"),
    ABUSE(1, 3, "mov %%ss, %%ebx; pushf; orl $0x100, (%%rsp); popf; mov %%ebx, %%ss; int3"),
    // Stacks that the kernel must not use.
    ABUSE(6, 6, "movabs $1 << 60, %%rsp; syscall"),
    ABUSE(12, 13, "movabs $1 << 60, %%rsp; jmp *%%rax"),
    ABUSE(3, 3, "mov $0xFFFFFFFF80700000, %%rsp; int3"),
    ABUSE(13, 13, "movabs $1 << 60, %%rax; call *%%rax"),
    // Segments: none, the user's code, the kernel's, the task state, beyond the table.
    ABUSE(6, 6, "xor %%ebx, %%ebx; mov %%ebx, %%ds; mov %%ebx, %%fs; mov %%ebx, %%gs; call *%%rax"),
    ABUSE(6, 6, "mov %%cs, %%ebx; mov %%ebx, %%es; mov %%ebx, %%gs; call *%%rax"),
    ABUSE(13, 13, "xor %%ebx, %%ebx; mov %%ebx, %%ss"),
    ABUSE(13, 13, "mov $0x10, %%ebx; mov %%ebx, %%ds"),
    ABUSE(13, 13, "mov $0x2B, %%ebx; mov %%ebx, %%fs"),
    ABUSE(13, 13, "mov $0x3B, %%ebx; mov %%ebx, %%gs"),
    ABUSE(6, 6, "xor %%ebx, %%ebx; .byte 0x8E, 0xCB"), // mov to cs
    ABUSE(13, 13, "push $0x08; push %%rax; lretq"),
    ABUSE(13, 13, "push $0x10; push %%rsp; pushf; push $0x08; push %%rax; iretq"),
    // Other ways in.
    ABUSE(13, 13, "int $2"),
    ABUSE(13, 13, "int $8"),
    ABUSE(13, 13, "int $14"),
    ABUSE(13, 13, "int $255"),
    ABUSE(1, 6, ".byte 0xF1"),
    ABUSE(6, 13, "sysenter"),
    ABUSE(13, 13, "sysretq"),
    ABUSE(13, 13, "swapgs"),
    ABUSE(6, 6, "wrgsbase %%rax"),
    // Division by zero, unmasked, in x87 and in SSE; reserved bits of MXCSR. QEMU raises only the
    // first.
    ABUSE(16, 16, "push $0x37B; fldcw (%%rsp); fldz; fld1; fdiv %%st(1); call *%%rax; fwait"),
    ABUSE(19, 6,
          "push $0; ldmxcsr (%%rsp); cvtsi2sd %%eax, %%xmm0; pxor %%xmm1, %%xmm1;"
          "divsd %%xmm1, %%xmm0"),
    ABUSE(13, 6, "push $-1; ldmxcsr (%%rsp)"),
};

#undef ABUSE

} // namespace test
