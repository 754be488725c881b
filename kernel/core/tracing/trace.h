// Records every IPC, mapping and page fault, if the loader has set a buffer aside.
//
// While tracing, SYSCALL enters past the fast path, which so has no test of its own. Nothing here
// stores a message's words or strings, but for a size that a SizeRule names.
#pragma once

#include <l4/ipc.h>

#include "kernel/core/threads/thread.h"

namespace kernel::trace {

extern bool enabled;

void initialize(Word stamp_khz);

/// Labels a thread in the trace. Names are kept apart from events, and never give way.
void name(l4::ThreadId thread, const void* text, Word length);

namespace record {
[[gnu::noinline]] void message(Thread& sender, Thread& receiver);
[[gnu::noinline]] void failure(Thread& thread, l4::IpcError error);
[[gnu::noinline]] void mapping(const Thread& sender, const Thread& receiver, l4::MapItem item,
                               l4::Fpage window);
[[gnu::noinline]] void unmap(const Thread& thread, l4::Fpage page, bool own_too);
[[gnu::noinline]] void page_fault(const Thread& thread, PageFault fault);
} // namespace record

/// `trace::note(trace::record::KIND, arguments...)`
[[gnu::always_inline]] inline void note(auto& recorder, auto&&... arguments) {
    if (enabled) [[unlikely]] {
        recorder(arguments...);
    }
}

inline void note_start_of_ipc(Thread& thread) {
    if (enabled) [[unlikely]] {
        (thread.errand == Errand::user ? thread.traced.began : thread.traced.errand_began) =
            x86::time_stamp();
    }
}

} // namespace kernel::trace
