#include "kernel/core/machine/cpu.h"

#include <cpuid.h>
#include <pc/emulator.h>

#include "kernel/core/memory/paging.h"

extern "C" const char kernel_stack_top[], system_call_entry[], slow_system_call_entry[],
    trap_stubs[];

namespace kernel::cpu {

struct [[gnu::packed]] TaskState {
    std::uint32_t unused_0;
    Word kernel_stack;
    Word unused_1[3];
    Word interrupt_stacks[7];
    std::uint16_t unused_2[5];
    std::uint16_t port_bitmap_offset;
};

extern "C" {
bool is_emulated;                // for the entry code's copies
alignas(8) TaskState task_state; // link.ld checks that the port bitmap is within its reach
}

namespace {

struct [[gnu::packed]] TablePointer {
    std::uint16_t limit;
    const void* base;
};

constexpr std::uint32_t system_call_entry_register = 0xC0000082;
constexpr Word user_data_segment = 0x00CFF3000000FFFF;

// There is no 32-bit code segment, so users cannot leave 64-bit mode.
Word segments[] = {
    0, 0x00AF9B000000FFFF, 0x00CF93000000FFFF, user_data_segment, 0x00AFFB000000FFFF, 0,
    0, user_data_segment};
Word gates[TRAP_COUNT][2];

// Debug trap, NMI, double fault and machine check can strike while rsp is not the kernel's stack.
constexpr unsigned own_stack_vectors[] = {1, 2, 8, 18};
alignas(16) char own_stacks[4][8192];

void load_segment_table(std::uint16_t size) {
    const TablePointer pointer{std::uint16_t(size - 1), segments};
    asm volatile("lgdt %0" : : "m"(pointer) : "memory");
}

void load_segments() {
    task_state.kernel_stack = Word(kernel_stack_top);
    const auto base = Word(&task_state);
    task_state.port_bitmap_offset = paging::port_bitmap() - base;
    const Word limit = task_state.port_bitmap_offset + x86::port_count / 8; // and a byte of ones
    segments[TASK_STATE / 8] = limit | l4::bit_field(base, 0, 24) << 16 | Word{0x89} << 40 |
                               l4::bit_field(base, 24, 8) << 56;
    segments[TASK_STATE / 8 + 1] = base >> 32;
    load_user_segments();
    asm volatile("ltr %w0" : : "r"(TASK_STATE));
    asm volatile("mov %0, %%ss" : : "r"(KERNEL_DATA));
    asm volatile("lldt %w0" : : "r"(0));
}

void load_gates() {
    constexpr Word interrupt_gate = Word{0x8E} << 40;
    constexpr Word open_to_users = Word{3} << 45;
    constexpr unsigned breakpoint = 3;
    for (Word vector = 0; vector < TRAP_COUNT; ++vector) {
        const Word stub = Word(trap_stubs) + vector * TRAP_STUB_SIZE;
        gates[vector][0] = l4::bit_field(stub, 0, 16) | KERNEL_CODE << 16 | interrupt_gate |
                           l4::bit_field(stub, 16, 16) << 48;
        gates[vector][1] = stub >> 32;
    }
    gates[breakpoint][0] |= open_to_users;
    Word stack = 0;
    for (const unsigned vector : own_stack_vectors) {
        task_state.interrupt_stacks[stack] = Word(own_stacks[stack]) + sizeof own_stacks[0];
        gates[vector][0] |= ++stack << 32;
    }
    const TablePointer pointer{sizeof gates - 1, gates};
    asm volatile("lidt %0" : : "m"(pointer) : "memory");
}

void enable_system_calls() {
    constexpr Word cleared_flags = 0x67700; // alignment check, VM, nesting, IOPL, DF, IF, TF
    x86::write_msr(0xC0000081, Word{USER_DATA - 8} << 48 | Word{KERNEL_CODE} << 32);
    x86::write_msr(system_call_entry_register, Word(system_call_entry));
    x86::write_msr(0xC0000083, Word(slow_system_call_entry)); // from outside 64-bit mode
    x86::write_msr(0xC0000084, cleared_flags);
    x86::write_msr(0x174, 0); // SYSENTER faults
}

void enable_features() {
    constexpr Word always = 0x6A0; // PAE, global pages, FXSAVE, SSE exceptions
    constexpr Word never_run_user_pages = Word{1} << 20;
    unsigned features = 0;
    unsigned unused = 0;
    __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
    x86::write_cr4(always | ((features & 1 << 7) != 0 ? never_run_user_pages : 0));
    x86::write_cr0(x86::cr0_without_fpu);
}

} // namespace

void load_user_segments() {
    load_segment_table(sizeof segments);
    asm volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%fs" : : "r"(USER_DATA));
    asm volatile("mov %0, %%gs" : : "r"(USER_GS));
    x86::write_msr(0xC0000101, LOCAL_ID_PAGE);
    load_segment_table(USER_GS & ~7);
}

void bypass_fast_path() {
    x86::write_msr(system_call_entry_register, Word(slow_system_call_entry));
}

void initialize() {
    load_segments();
    load_gates();
    enable_system_calls();
    enable_features();
    is_emulated = pc::is_emulated();
}

} // namespace kernel::cpu
