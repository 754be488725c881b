// The native kernel's accounts of the processor. docs/internals/kernels.md has the rules.
#pragma once

#include <l4/syscalls.h>

#include <optional>

namespace l4 {

namespace feature {
inline constexpr char processor_time[] = "processor-time";
} // namespace feature

inline constexpr unsigned processor_time_call = 3;

/// In microseconds, with what servers did for them.
struct ProcessorTime {
    Word thread;
    Word space; // all the threads that it has had
};

/// Of a thread of the caller's space, or of any if that is privileged. Empty for a server's, which
/// has no account, and on another kernel.
inline std::optional<ProcessorTime> processor_time(ThreadId thread) {
    if (!kip().has_feature(feature::processor_time)) {
        return std::nullopt;
    }
    const auto out =
        detail::invoke(kip().architecture_calls[processor_time_call], {.rdi = thread.raw});
    return out.rax != 0 ? std::optional(ProcessorTime{out.rdx, out.rsi}) : std::nullopt;
}

} // namespace l4
