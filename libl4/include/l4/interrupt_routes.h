// How interrupts reach the native kernel: what it takes to program a device or an IOMMU for them.
#pragma once

#include <l4/syscalls.h>

#include <optional>

namespace l4 {

namespace feature {
/// The lines from `first_message_line` up to `Kip::system_base` exist, and so does all below.
inline constexpr char apic[] = "apic";
} // namespace feature

/// The lines below are ISA's. The others have no wire: a device raises one by writing a message
/// (MSI). They are never masked, and need no answer. Those that come before the handler has taken
/// the last one merge with it.
inline constexpr Word first_message_line = 16;

/// Requests of ProcessorControl, in place of a processor's number.
inline constexpr Word interrupt_route_request = Word{2} << 32;
inline constexpr Word remap_interrupts_request = Word{3} << 32;

struct InterruptRoute {
    std::uint32_t destination; // the local APIC's ID
    std::uint8_t vector;
    std::uint8_t io_apic; // its ID, for an ISA line
    bool is_level;
    bool is_x2apic;
};

/// Empty on another kernel, and for an ISA line that passes through no I/O APIC. Privileged.
inline std::optional<InterruptRoute> interrupt_route(Word line) {
    if (!kip().has_feature(feature::apic)) {
        return std::nullopt;
    }
    const auto out = detail::invoke(SystemCall::processor_control,
                                    {.rsi = line, .rdi = interrupt_route_request});
    if (out.rax == 0) {
        return std::nullopt;
    }
    return __builtin_bit_cast(InterruptRoute, out.rdx);
}

/// From now on the I/O APICs send in VT-d's remappable format, with the line as the index.
/// Needs `feature::apic`. Privileged.
[[nodiscard]] inline Error remap_interrupts() {
    return detail::error_unless(
        detail::invoke(SystemCall::processor_control, {.rdi = remap_interrupts_request}).rax);
}

} // namespace l4
