// The native kernel's accounts of its own memory. docs/internals/kernels.md has the rules.
#pragma once

#include <l4/syscalls.h>

#include <optional>

namespace l4 {

namespace feature {
/// Spaces have quotas, and all that follows exists.
inline constexpr char kernel_memory[] = "kernel-memory";
} // namespace feature

inline constexpr unsigned kernel_memory_call = 1;

/// The SpaceControl bit for a server: a larger quota, and memory that ordinary spaces must leave.
inline constexpr Word space_control_reserve = Word{1} << 33;

/// SpaceControl bits: spaces with the same account, from 1 to 65,535, share one quota.
constexpr Word space_control_account(Word account) {
    return account << 48;
}

/// In pages.
struct KernelMemory {
    Word total;
    Word used;
    Word unprivileged; // used by all spaces but sigma0's and the root task's
    Word space;        // used by the space that was asked about
};

/// Frees all empty page tables, then counts. Privileged; empty if refused, or on another kernel.
inline std::optional<KernelMemory> kernel_memory(ThreadId in_space = ThreadId::nil()) {
    if (!kip().has_feature(feature::kernel_memory)) {
        return std::nullopt;
    }
    const auto out =
        detail::invoke(kip().architecture_calls[kernel_memory_call], {.rdi = in_space.raw});
    if (out.rax == 0) {
        return std::nullopt;
    }
    return KernelMemory{out.rdx, out.rsi, out.r8, out.r9};
}

} // namespace l4
