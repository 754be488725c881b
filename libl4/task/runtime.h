// What the parts of the task runtime share.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>
#include <task/startup.h>

#include <cerrno>
#include <cstddef>
#include <span>

namespace task::runtime {

inline const Startup& startup() {
    return own_startup();
}

inline l4::ThreadId root() {
    return {startup().root_thread};
}

inline std::span<std::byte> bytes_of(Range range) {
    return {reinterpret_cast<std::byte*>(range.start), range.size};
}

// For a C function's result.
inline int fail(int error) {
    errno = error;
    return -1;
}

// Ends the task as abort() does.
[[noreturn]] void crash();

// Servers never wait for a page fault, so whatever may go into a message is touched beforehand.
void make_present(Range range);

// Starts the local pager, and puts the calling thread under it.
void start_local_pager();

// Puts the calling thread under the local pager, and has the root task told of its exceptions.
void adopt_thread();

// Starts a thread that calls `entry(argument)`, which must not return, on the top of `stack`.
[[nodiscard]] protocol::Result<l4::ThreadId> start_thread(void (*entry)(void*), void* argument,
                                                          std::span<std::byte> stack);

} // namespace task::runtime
