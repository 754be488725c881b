// How fast the time stamp counter and the local APIC's timer run.
#pragma once

#include <pc/board.h>

#include "kernel/core/machine/x86.h"

namespace kernel::calibration {

struct Rates {
    Word stamp_khz;
    Word timer_khz;
};

/// Measures against the first of the ACPI PM timer, the HPET and the 8254 that counts. With none,
/// it believes CPUID. Takes 5 ms, and panics if nothing tells the time.
[[nodiscard]] Rates measure(const pc::Timers& timers);

} // namespace kernel::calibration
