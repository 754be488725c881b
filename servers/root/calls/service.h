// The service thread: the pager and exception handler of every task, and the server of the Memory,
// Task, Spawn, Stack and Hardware interfaces. It trusts no caller, and waits for none.
#pragma once

#include "servers/root/supervision/supervisor.h"

namespace root {

[[noreturn]] void serve(Supervisor& supervisor);

} // namespace root
