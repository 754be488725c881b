// Interrupts are off in the kernel, so one stay in it may do only so much. An operation that runs
// out of steps notes how far it got and leaves its thread ready, with something `unfinished`. The
// scheduler lets interrupts in, and carries it on whenever that thread's turn comes.
#pragma once

#include "kernel/core/machine/x86.h"

namespace kernel::work {

/// A step is one page table entry visited, or this much of a string.
inline constexpr Word bytes_per_step = 64;
inline constexpr std::int64_t steps_per_stay = (Word{1} << STRING_STAY_BITS) / bytes_per_step;

inline std::int64_t steps_left = steps_per_stay;

inline void spend(Word steps) {
    steps_left -= std::int64_t(steps);
}
inline bool must_pause() {
    return steps_left <= 0;
}
inline void renew() {
    steps_left = steps_per_stay;
}

} // namespace kernel::work
