// Processor instructions and the saved registers.
#pragma once

#include <l4/types.h>

#include "kernel/core/layout.h"

namespace kernel {

using l4::Word;

/// A user's registers. The first fifteen are in the order of an exception message.
struct Frame {
    Word rbx, r10, r12, r13, r14, r15, rax, rcx, rdx, rsi, rdi, rbp, r8, r9, r11;
    Word vector; // SYSTEM_CALL_VECTOR lets the thread return by SYSRET, losing rcx and r11
    Word error_code;
    Word rip, cs, rflags, rsp, ss;

    /// MR0-7 of the system calls that take a message.
    void get_message(Word* mr) const {
        mr[0] = r9, mr[1] = rax, mr[2] = rbx, mr[3] = r10;
        mr[4] = r12, mr[5] = r13, mr[6] = r14, mr[7] = r15;
    }
    void set_message(const Word* mr) {
        r9 = mr[0], rax = mr[1], rbx = mr[2], r10 = mr[3];
        r12 = mr[4], r13 = mr[5], r14 = mr[6], r15 = mr[7];
    }

    /// Makes the address canonical, since returning to any other would fault in the kernel.
    void set_instruction_pointer(Word address) { rip = Word(std::int64_t(address << 16) >> 16); }
    /// Takes only the arithmetic, trap and direction flags.
    void set_flags(Word flags) {
        constexpr Word user_flags = 0xDD5;
        rflags = (rflags & ~user_flags) | (flags & user_flags);
    }
};

namespace x86 {

inline constexpr Word initial_flags = 0x202;   // interrupts on
inline constexpr Word port_privilege = 0x3000; // IOPL 3
inline constexpr Word port_count = 0x10000;
inline constexpr Word virtual_8086 = 0x20000;

/// Paging, write protection and native FPU errors; with TS, the next FPU instruction traps.
inline constexpr Word cr0_with_fpu = 0x80010033;
inline constexpr Word cr0_without_fpu = cr0_with_fpu | 8;

inline void write_cr0(Word value) {
    asm volatile("mov %0, %%cr0" : : "r"(value) : "memory");
}
inline void write_cr3(Word value) {
    asm volatile("mov %0, %%cr3" : : "r"(value) : "memory");
}
inline void write_cr4(Word value) {
    asm volatile("mov %0, %%cr4" : : "r"(value) : "memory");
}

inline Word read_cr0() {
    Word value = 0;
    asm volatile("mov %%cr0, %0" : "=r"(value));
    return value;
}

inline Word fault_address() {
    Word value = 0;
    asm volatile("mov %%cr2, %0" : "=r"(value) : : "memory");
    return value;
}

inline Word read_cr3() {
    Word value = 0;
    asm volatile("mov %%cr3, %0" : "=r"(value));
    return value;
}

/// No other space has entries in the TLB, since every switch of spaces empties it.
inline void flush_tlb() {
    write_cr3(read_cr3());
}

struct Identification {
    std::uint32_t eax, ebx, ecx, edx;
};

inline Identification cpuid(std::uint32_t leaf) {
    Identification out{};
    asm volatile("cpuid"
                 : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
                 : "a"(leaf), "c"(0));
    return out;
}

inline Word read_msr(std::uint32_t number) {
    std::uint32_t low = 0;
    std::uint32_t high = 0;
    asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(number));
    return Word{high} << 32 | low;
}

inline void write_msr(std::uint32_t number, Word value) {
    asm volatile("wrmsr" : : "c"(number), "a"(std::uint32_t(value)), "d"(value >> 32));
}

inline void copy_words(Word* to, const Word* from, Word count) { // NOLINT(*-non-const-parameter)
    asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

inline Word time_stamp() {
    return __builtin_ia32_rdtsc();
}

} // namespace x86
} // namespace kernel
