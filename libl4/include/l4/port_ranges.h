// The native kernel opens I/O ports to a space by range.
#pragma once

#include <l4/syscalls.h>

namespace l4 {

/// A request of ProcessorControl, in place of a processor's number.
inline constexpr Word open_ports_request = Word{1} << 32;

/// Opens ports to the space of `thread`, for as long as that lives. From the first call on,
/// unprivileged spaces have no other ports, and cannot reach sigma0. Privileged.
[[nodiscard]] inline Error open_ports(ThreadId thread, Word first, Word count) {
    if (!kip().has_feature(feature::port_ranges)) {
        return Error::none; // all are open
    }
    const detail::Arguments in{
        .rdx = first, .rsi = thread.raw, .rdi = open_ports_request, .r8 = count};
    return detail::error_unless(detail::invoke(SystemCall::processor_control, in).rax);
}

} // namespace l4
