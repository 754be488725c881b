// The messages that the kernel sends on a thread's behalf.
#pragma once

#include <l4/types.h>

namespace l4 {

/// The kernel's protocols have negative numbers, above four bits of their own.
constexpr Word protocol_label(int number) {
    return bit_field(Word(std::int64_t{number} * 16), 0, 48);
}

/// To the pager: MR1 address, MR2 instruction pointer. The answer is a map item, or empty.
namespace page_fault {
constexpr Tag tag(Word access) {
    return Tag::make(protocol_label(-2) | access, 2);
}
constexpr bool matches(Tag message) {
    return (message.label() & ~Word{15}) == protocol_label(-2) && message.untyped() == 2;
}
constexpr Word access(Tag message) {
    return message.label() & rights::all;
}
/// MR2 when a receiver faults in a string copy.
inline constexpr Word in_string_copy = ~Word{0};
} // namespace page_fault

/// To the exception handler. An answer with the same layout reloads the registers.
namespace exception {
/// The message register that holds each value.
enum Register : std::uint8_t {
    rip = 1,
    rbx,
    r10,
    r12,
    r13,
    r14,
    r15,
    rax,
    rcx,
    rdx,
    rsi,
    rdi,
    rbp,
    r8,
    r9,
    r11,
    rsp,
    rflags,
    vector,
};
inline constexpr Tag tag = Tag::make(protocol_label(-5), vector);
constexpr bool matches(Tag message) {
    return message.label() == tag.label();
}
} // namespace exception

/// From an interrupt's ID to its handler. An empty answer unmasks the line.
namespace interrupt {
inline constexpr Tag tag = Tag::make(protocol_label(-1));
} // namespace interrupt

/// To the scheduler, when a thread's total quantum runs out: MR1 clock.
namespace preemption {
inline constexpr Tag tag = Tag::make(protocol_label(-3), 2);
} // namespace preemption

} // namespace l4
