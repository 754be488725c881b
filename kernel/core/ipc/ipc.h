// IPC in full. The common cases take the fast path in entry.S instead.
#pragma once

#include "kernel/core/threads/thread.h"

namespace kernel::ipc {

/// The Ipc and Lipc system calls, with their arguments in the caller's frame.
void system_call(Thread& caller);

/// Carries on with the thread's unfinished message.
void continue_message(Thread& thread);

// The kernel's errands. A thread whose pager, handler or scheduler does not exist is halted.
void await_start(Thread& thread);
void report_page_fault(Thread& thread, PageFault fault);
void report_exception(Thread& thread);
void report_preemption(Thread& thread);
void report_interrupt(Thread& interrupt);

/// Lets an interrupt take its handler's acknowledgement.
void await_acknowledgement(Thread& interrupt);

enum class Phase : std::uint8_t { none, sending, receiving };
[[nodiscard]] Phase phase_of(const Thread& thread);

/// Ends the thread's IPC, if it is in one, with an error.
void abort(Thread& thread);
/// For a thread whose deadline has come.
void time_out(Thread& thread);
/// Also fails all who wait for the thread or send to it. Its ID must already be void or changed.
void disconnect(Thread& thread);

} // namespace kernel::ipc
