// The I/O APICs, as far as the ISA lines pass through them. Their other inputs stay masked, since
// only ACPI's byte code knows what is wired to those.
#pragma once

#include <l4/interrupt_routes.h>
#include <pc/board.h>

namespace kernel::io_apic {

/// Gives line n the vector `first_vector` + n, and masks it. False if no line arrives anywhere.
[[nodiscard]] bool initialize(const pc::Wiring& wiring, unsigned first_vector);

/// An edge that comes while its line is masked is lost.
void set_masked(unsigned line, bool masked);
[[nodiscard]] bool is_level(unsigned line);

/// The ID of the one that the line arrives at.
[[nodiscard]] std::optional<std::uint8_t> id_for(unsigned line);

void use_remappable_format();

} // namespace kernel::io_apic
