// Time: the time stamp counter tells it, and the local APIC's timer interrupts once when asked to.
#pragma once

#include <pc/board.h>

#include "kernel/core/machine/x86.h"

namespace kernel::clock {

/// Returns the time stamp counter's frequency in kHz.
Word initialize(const pc::Timers& timers);

/// Microseconds since boot.
Word now();

/// Makes sure of a timer interrupt no later than `time`. It may come earlier.
void interrupt_by(Word time);
void note_interrupt();

} // namespace kernel::clock
