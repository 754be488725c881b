// All that a driver's plain logic needs of its task. A host test links its own.
#pragma once

#include <string_view>

#include "libfs/driver/attempt.h"

namespace driver::world {

inline constexpr Microseconds never = ~Microseconds{0};

[[nodiscard]] Microseconds now();
void pause(Microseconds time); // the watchdog takes it for work
void report(std::string_view text);
void log(std::string_view text);

} // namespace driver::world
