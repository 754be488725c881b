// Finds servers that have stopped answering.
//
// Its seconds are the wake-ups of a thread at the servers' own priority. So time in which they
// could not run, as in a paused machine or behind a console that nobody reads, doesn't count.
#pragma once

#include "servers/root/supervision/servers.h"

namespace root::watchdog {

// Starts the thread that says Direction.second_passed.
[[nodiscard]] bool start();

// Counts a second. Gives the lowest server whose patience has run out, or null.
[[nodiscard]] WiredServer* look(Servers& servers);

} // namespace root::watchdog
