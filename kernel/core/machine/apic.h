// The processor's local APIC. It stays in the mode that the firmware left it in: x2APIC can be
// locked on, and where it is off the firmware may have its reasons.
#pragma once

#include "kernel/core/machine/x86.h"

namespace kernel::apic {

inline constexpr unsigned timer_vector = 0xF0;
inline constexpr unsigned spurious_vector = 0xFF;

/// Leaves the timer counting down from its highest count, without an interrupt.
void initialize();

[[nodiscard]] std::uint32_t id();
[[nodiscard]] bool is_x2apic();

void accept_8259();
void end_interrupt();
/// As soon as interrupts are on again.
void raise(unsigned vector);

[[nodiscard]] std::uint32_t ticks_left();
/// Stops the timer. From now on it interrupts once at the end of each countdown.
void enable_timer_interrupt();
void start_countdown(std::uint32_t ticks);

} // namespace kernel::apic
