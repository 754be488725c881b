// The part without turns, so that the timer can stop a task at any instruction.
//
// Two writers append numbered records to one file, and each to a file of its own, and make names.
// Now and then they announce how far they are. Whatever the reader has heard announced, it must
// then find. The director only carries the announcements.
#pragma once

#include <l4/types.h>

#include <span>

namespace sharing {

// In an actor. Parts 0 and 1 write, and 2 reads.
void take_part(l4::ThreadId director, l4::Word part);

// In the director: one race, whose writers stop early at `deadline`. Gives the records written.
l4::Word hold_race(std::span<const l4::ThreadId, 3> actors, std::int64_t deadline);

} // namespace sharing
