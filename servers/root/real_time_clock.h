// The PC's battery-backed clock, an MC146818, taken to keep UTC in the years 2000 to 2099.
#pragma once

#include <cstdint>

namespace root {

// Seconds since 1970.
[[nodiscard]] std::int64_t read_real_time_clock();

} // namespace root
