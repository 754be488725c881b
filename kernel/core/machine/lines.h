// Interrupt lines, whatever carries them. ISA's 16 come through the I/O APICs or, on a machine that
// lists none, through the 8259s. The others are messages that devices write to the local APIC.
#pragma once

#include <l4/interrupt_routes.h>
#include <pc/board.h>

#include "kernel/core/machine/x86.h"

namespace kernel::lines {

/// Line n has this vector plus n.
inline constexpr unsigned first_vector = 32;

/// Sets the local APIC up too.
void initialize(const pc::Wiring& wiring);

/// For a line that has interrupted. False if there is nothing to report. Otherwise an ISA line
/// gives no more until it is opened again, though it remembers one that comes meanwhile.
[[nodiscard]] bool accept(unsigned line);
void open(unsigned line);
void close(unsigned line);

[[nodiscard]] std::optional<l4::InterruptRoute> route_of(Word line);

} // namespace kernel::lines
