// The director is the thread that makes the root task's blocking calls, so that the service thread
// is always free to page the task that is being called. It starts and connects the servers, prints
// reports while the apps run, and stops the servers. It never uses the heap.
#pragma once

#include "servers/root/wiring.h"

namespace root {

[[nodiscard]] bool start_director(Wiring& wiring);

} // namespace root
