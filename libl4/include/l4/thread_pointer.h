// The base of %fs, through which compiled code finds its thread's own variables.
#pragma once

#include <l4/syscalls.h>

namespace l4 {

namespace feature {
inline constexpr char thread_pointer[] = "thread-pointer";
} // namespace feature

inline constexpr unsigned thread_pointer_call = 2;

/// For the calling thread. False on another kernel, where the base is always 0.
inline bool set_thread_pointer(Word address) {
    return kip().has_feature(feature::thread_pointer) &&
           detail::invoke(kip().architecture_calls[thread_pointer_call], {.rdi = address}).rax != 0;
}

} // namespace l4
