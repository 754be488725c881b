// The Ipc system call.
//
// MR0-7 cross the kernel in processor registers, and MR8-63 in the UTCB. The forms that take
// `Registers` cost no loads or stores, though a kernel may overwrite the UTCB's MR0-7. The others
// take the whole message from `utcb().mr`, and put the answer there.
#pragma once

#include <l4/kip.h>
#include <l4/utcb.h>

// Calls a kernel entry, which may destroy rbp, from below the caller's red zone.
#define L4_CALL(target) "add $-128, %%rsp; push %%rbp; call " target "; pop %%rbp; sub $-128, %%rsp"

namespace l4 {

inline constexpr unsigned register_message_words = 8;

/// MR0-7.
struct Registers {
    Word mr[register_message_words];

    [[nodiscard]] constexpr Tag tag() const { return {mr[0]}; }

    [[gnu::always_inline]] static Registers load(const Utcb& block) {
        const Word* mr = block.mr;
        return {{mr[0], mr[1], mr[2], mr[3], mr[4], mr[5], mr[6], mr[7]}};
    }
    [[gnu::always_inline]] void store(Utcb& block) const {
#pragma GCC unroll 8
        for (unsigned i = 0; i < register_message_words; ++i) {
            block.mr[i] = mr[i];
        }
    }
};

struct IpcResult {
    ThreadId from; // a local ID if the sender is of the same space
    Registers message;

    [[nodiscard]] constexpr Tag tag() const { return message.tag(); }
};

namespace detail {

/// The first IPC of a program comes here, so that nothing needs initialising.
[[gnu::naked]] inline void find_ipc_entry() {
    asm("push %rax; push %rcx; push %rdx; push %rsi;"
        "lock; nop;"
        "mov 0x1C0(%rax), %rax; mov %rax, l4_ipc_entry(%rip);"
        "pop %rsi; pop %rdx; pop %rcx; pop %rax;"
        "jmp *l4_ipc_entry(%rip)");
}

inline void (*ipc_entry)() asm("l4_ipc_entry") = find_ipc_entry;

} // namespace detail

/// Sends to `to` unless it is nil, then receives from `from` unless it is nil.
/// Only the first `Words` of `message` are loaded; the tag must not count more of MR0-7 than that.
template <unsigned Words = register_message_words>
[[gnu::always_inline]] inline IpcResult ipc(ThreadId to, ThreadId from, Timeouts timeouts,
                                            Registers message) {
    const auto input = [&message](unsigned index) __attribute__((always_inline)) {
        Word value = message.mr[index];
        if (index >= Words) {
            asm volatile("" : "=r"(value)); // whatever the register holds
        }
        return value;
    };
    const Word words[] = {input(0), input(1), input(2), input(3),
                          input(4), input(5), input(6), input(7)};
    Word block = my_local_id().raw;
    register Word limits asm("r8") = timeouts.raw;
    register Word mr0 asm("r9") = words[0];
    register Word mr1 asm("rax") = words[1];
    register Word mr2 asm("rbx") = words[2];
    register Word mr3 asm("r10") = words[3];
    register Word mr4 asm("r12") = words[4];
    register Word mr5 asm("r13") = words[5];
    register Word mr6 asm("r14") = words[6];
    register Word mr7 asm("r15") = words[7];
    asm volatile(L4_CALL("*%c[entry](%%rip)")
                 : "+S"(to.raw), "+d"(from.raw), "+D"(block), "+r"(limits), "+r"(mr0), "+r"(mr1),
                   "+r"(mr2), "+r"(mr3), "+r"(mr4), "+r"(mr5), "+r"(mr6), "+r"(mr7)
                 : [entry] "i"(&detail::ipc_entry)
                 : "rcx", "r11", "memory", "cc");
    return {to, {{mr0, mr1, mr2, mr3, mr4, mr5, mr6, mr7}}};
}

template <unsigned Words = register_message_words>
[[gnu::always_inline]] inline Registers call(ThreadId to, Registers message,
                                             Timeouts timeouts = Timeouts::never()) {
    return ipc<Words>(to, to, timeouts, message).message;
}

template <unsigned Words = register_message_words>
[[gnu::always_inline]] inline IpcResult reply_and_wait(ThreadId to, Registers message) {
    return ipc<Words>(to, ThreadId::any(), Timeouts::reply(), message);
}

// The forms that use the UTCB.

struct Received {
    ThreadId from;
    Tag tag;
};

inline Received ipc(ThreadId to, ThreadId from, Timeouts timeouts) {
    const IpcResult result = ipc(to, from, timeouts, Registers::load(utcb()));
    result.message.store(utcb());
    return {result.from, result.tag()};
}

inline Tag call(ThreadId to, Timeouts timeouts = Timeouts::never()) {
    return ipc(to, to, timeouts).tag;
}
inline Tag send(ThreadId to, Time timeout = Time::never()) {
    return ipc(to, ThreadId::nil(), Timeouts::make(timeout, Time::never())).tag;
}
inline Tag reply(ThreadId to) {
    return send(to, Time::zero());
}
inline Tag receive(ThreadId from, Time timeout = Time::never()) {
    return ipc(ThreadId::nil(), from, Timeouts::make(Time::never(), timeout)).tag;
}
inline Received wait(Time timeout = Time::never()) {
    return ipc(ThreadId::nil(), ThreadId::any(), Timeouts::make(Time::never(), timeout));
}
inline Received reply_and_wait(ThreadId to) {
    return ipc(to, ThreadId::any(), Timeouts::reply());
}
inline void sleep(Time time) {
    receive(myself(), time);
}

/// From a new thread's pager: starts it.
inline Tag start_thread(ThreadId thread, Word entry, Word stack_pointer) {
    const Registers message{{Tag::make(0, 2).raw, entry, stack_pointer}};
    return ipc(thread, ThreadId::nil(), Timeouts::never(), message).tag();
}

} // namespace l4
