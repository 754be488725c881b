// Page faults and exceptions. The kernel's message is in the UTCB. A task can send the same words
// itself, as its local pager does, and gains only its own pages or its own end by that.
//
// Only an exception brings a thread's registers, which a backtrace starts from. So after `abort`,
// and after a fault that a local pager has passed on, the crash is only noted, and the runtime has
// the thread trap. A task that doesn't do so ends within two seconds.
#pragma once

#include "servers/root/supervision/supervisor.h"

namespace root {

// The kernel's page fault, or a local pager's, which has one more word.
[[nodiscard]] bool is_page_fault(l4::Tag tag);

void handle_page_fault(Supervisor& supervisor, Task& task, l4::ThreadId thread);
void handle_exception(Supervisor& supervisor, Task& task);

} // namespace root
