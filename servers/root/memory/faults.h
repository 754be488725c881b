// Page faults and exceptions. The kernel's message is in the UTCB. A task can send the same words
// itself, as its local pager does, and gains only its own pages or its own end by that.
#pragma once

#include "servers/root/supervision/supervisor.h"

namespace root {

void handle_page_fault(Supervisor& supervisor, Task& task, l4::ThreadId thread);
void handle_exception(Supervisor& supervisor, Task& task);

} // namespace root
