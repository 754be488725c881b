// The system calls. Their addresses come from the KIP, so they work on any L4 X.2 kernel.
#pragma once

#include <l4/ipc.h>
#include <l4/protocols.h>

namespace l4 {

/// For an argument that is to keep its old value.
inline constexpr Word keep = ~Word{0};

namespace detail {

struct Arguments {
    Word rax = 0, rdx = 0, rsi = 0, rdi = 0, r8 = 0, r9 = 0, r10 = 0;
};

inline Arguments invoke(Word entry, Arguments in) {
    register Word r8 asm("r8") = in.r8;
    register Word r9 asm("r9") = in.r9;
    register Word r10 asm("r10") = in.r10;
    asm volatile(L4_CALL("*%%rcx")
                 : "+c"(entry), "+a"(in.rax), "+d"(in.rdx), "+S"(in.rsi), "+D"(in.rdi), "+r"(r8),
                   "+r"(r9), "+r"(r10)
                 :
                 : "rbx", "r11", "r12", "r13", "r14", "r15", "memory", "cc");
    return {in.rax, in.rdx, in.rsi, in.rdi, r8, r9, r10};
}

inline Arguments invoke(SystemCall call, Arguments in) {
    return invoke(kip().entry(call), in);
}

inline Error error_unless(Word result) {
    return result != 0 ? Error::none : Error(utcb().error_code);
}

} // namespace detail

/// Creates, changes or (with a nil `space`) deletes a thread. A nil scheduler or pager keeps the
/// old one, and a pager activates the thread. Privileged.
[[nodiscard]] inline Error thread_control(ThreadId thread, ThreadId space, ThreadId scheduler,
                                          ThreadId pager, Word utcb_location = keep) {
    const detail::Arguments in{.rdx = scheduler.raw,
                               .rsi = pager.raw,
                               .rdi = thread.raw,
                               .r8 = space.raw,
                               .r9 = utcb_location};
    return detail::error_unless(detail::invoke(SystemCall::thread_control, in).rax);
}

[[nodiscard]] inline Error delete_thread(ThreadId thread) {
    return thread_control(thread, ThreadId::nil(), ThreadId::nil(), ThreadId::nil());
}

[[nodiscard]] inline Error attach_interrupt(Word line, ThreadId handler) {
    const ThreadId source = ThreadId::interrupt(line);
    return thread_control(source, source, ThreadId::nil(), handler);
}

[[nodiscard]] inline Error detach_interrupt(Word line) {
    return attach_interrupt(line, ThreadId::interrupt(line));
}

/// Places the KIP and the UTCBs in the space of `thread`, before any thread of it is active.
/// `control` is 0, or has the bits of <l4/kernel_memory.h>. Privileged.
[[nodiscard]] inline Error space_control(ThreadId thread, Word control, Fpage kip_area,
                                         Fpage utcb_area) {
    const detail::Arguments in{
        .rdx = kip_area.raw, .rsi = control, .rdi = thread.raw, .r8 = utcb_area.raw};
    return detail::error_unless(detail::invoke(SystemCall::space_control, in).rax);
}

/// Takes the rights named in each of `count` fpages (1 to 64), in `utcb().mr` from MR0 on, from all
/// who got them from this space; with `own_too`, from this space as well. The rights bits come back
/// as the accesses made since the last call.
inline void unmap_message(unsigned count, bool own_too) {
    Word entry = kip().entry(SystemCall::unmap);
    Word control = (count - 1) | (own_too ? 64 : 0);
    Word block = my_local_id().raw;
    const Registers in = Registers::load(utcb());
    register Word mr0 asm("r9") = in.mr[0];
    register Word mr1 asm("rax") = in.mr[1];
    register Word mr2 asm("rbx") = in.mr[2];
    register Word mr3 asm("r10") = in.mr[3];
    register Word mr4 asm("r12") = in.mr[4];
    register Word mr5 asm("r13") = in.mr[5];
    register Word mr6 asm("r14") = in.mr[6];
    register Word mr7 asm("r15") = in.mr[7];
    asm volatile(L4_CALL("*%%rcx")
                 : "+c"(entry), "+d"(control), "+D"(block), "+r"(mr0), "+r"(mr1), "+r"(mr2),
                   "+r"(mr3), "+r"(mr4), "+r"(mr5), "+r"(mr6), "+r"(mr7)
                 :
                 : "rsi", "r8", "r11", "memory", "cc");
    Registers{{mr0, mr1, mr2, mr3, mr4, mr5, mr6, mr7}}.store(utcb());
}

/// One fpage, passed in a register.
inline Fpage unmap(Fpage page, bool own_too = false) {
    const detail::Arguments in{.rdx = own_too ? 64U : 0U, .rdi = my_local_id().raw, .r9 = page.raw};
    return {detail::invoke(SystemCall::unmap, in).r9};
}

inline Fpage flush(Fpage page) {
    return unmap(page, true);
}

/// The control word of ExchangeRegisters.
namespace exchange {
inline constexpr Word halted = 1 << 0;    // in: the value for `set_halted`
inline constexpr Word receiving = 1 << 1; // in: abort that phase; out: the thread was in it
inline constexpr Word sending = 1 << 2;   // likewise
inline constexpr Word set_stack_pointer = 1 << 3;
inline constexpr Word set_instruction_pointer = 1 << 4;
inline constexpr Word set_flags = 1 << 5;
inline constexpr Word set_user_handle = 1 << 6;
inline constexpr Word set_pager = 1 << 7;
inline constexpr Word set_halted = 1 << 8;
inline constexpr Word halt = set_halted | halted;
inline constexpr Word resume = set_halted;
inline constexpr Word abort_ipc = receiving | sending;
} // namespace exchange

struct ThreadRegisters {
    Word control = 0;
    Word stack_pointer = 0;
    Word instruction_pointer = 0;
    Word flags = 0;
    Word user_handle = 0;
    ThreadId pager{};
};

struct Exchanged {
    ThreadId thread; // local for a global ID and the reverse; nil on failure
    ThreadRegisters old;
};

inline Exchanged exchange_registers(ThreadId thread, const ThreadRegisters& values) {
    const auto out =
        detail::invoke(SystemCall::exchange_registers, {.rax = thread.raw,
                                                        .rdx = values.stack_pointer,
                                                        .rsi = values.control,
                                                        .rdi = values.pager.raw,
                                                        .r8 = values.instruction_pointer,
                                                        .r9 = values.flags,
                                                        .r10 = values.user_handle});
    return {{out.rax}, {out.rsi, out.rdx, out.r8, out.r9, out.r10, {out.rdi}}};
}

enum class ThreadState : std::uint8_t {
    error = 0,
    dead = 1,
    inactive = 2,
    running = 3,
    queued_to_send = 4,
    sending = 5,
    waiting = 6,
    receiving = 7,
};

/// Only from the space of the thread's scheduler. `time` holds the time slice in bits 16-31 and the
/// total quantum in bits 0-15; portable code keeps it.
inline ThreadState schedule(ThreadId thread, Word priority = keep, Word time = keep,
                            Word preemption = keep) {
    const detail::Arguments in{
        .rdx = time, .rsi = priority, .rdi = thread.raw, .r8 = keep, .r9 = preemption};
    return ThreadState(detail::invoke(SystemCall::schedule, in).rax);
}

inline void thread_switch(ThreadId to) {
    detail::invoke(SystemCall::thread_switch, {.rdi = to.raw});
}
inline void yield() {
    thread_switch(ThreadId::nil());
}

/// Microseconds since boot.
inline Word system_clock() {
    return detail::invoke(SystemCall::system_clock, {}).rax;
}

/// Says what traces are to call a thread, which need not exist yet. Overwrites the message
/// registers. Privileged.
inline Error name_in_traces(ThreadId thread, const char* name, Word length) {
    if (!kip().has_feature(feature::trace)) {
        return Error::none;
    }
    const detail::Arguments in{.rsi = length < max_trace_name_bytes ? length : max_trace_name_bytes,
                               .rdi = thread.raw};
    __builtin_memcpy(utcb().mr, name, in.rsi);
    return detail::error_unless(detail::invoke(kip().architecture_calls[trace_name_call], in).rax);
}

} // namespace l4
