// The PC's battery-backed clock, an MC146818, taken to keep UTC in the years 2000 to 2099.
#pragma once

#include <cstdint>

namespace root {

// What to add to the kernel's clock for the time of day, in nanoseconds since 1970. The first call
// reads the real-time clock.
[[nodiscard]] std::int64_t time_at_clock_zero();

// Corrects that, and says so, if the two clocks have parted: by drift, or since the host of a
// virtual machine has slept.
[[nodiscard]] bool follow_real_time_clock();

} // namespace root
