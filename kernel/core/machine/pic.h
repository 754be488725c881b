// The two 8259 interrupt controllers.
#pragma once

#include <l4/ports.h>

#include "kernel/core/machine/x86.h"

namespace kernel::pic {

inline constexpr unsigned timer_line = 0;
inline constexpr unsigned cascade_line = 2;

inline constexpr std::uint16_t first_chip = 0x20;
inline constexpr std::uint16_t second_chip = 0xA0;

inline std::uint16_t masked_lines = 0xFFFF;

inline void set_masked(unsigned line, bool masked) {
    masked_lines = masked ? masked_lines | 1U << line : masked_lines & ~(1U << line);
    if (line < 8) {
        l4::write_port(first_chip + 1, masked_lines);
    } else {
        l4::write_port(second_chip + 1, masked_lines >> 8);
    }
}

/// Leaves all lines masked. It does no harm where there are no such chips.
inline void initialize(unsigned first_vector) {
    const auto set_up = [](std::uint16_t chip, std::uint8_t vector, std::uint8_t wiring) {
        l4::write_port(chip, 0x11); // cascaded; three more bytes follow
        l4::write_port(chip + 1, vector);
        l4::write_port(chip + 1, wiring);
        l4::write_port(chip + 1, 0x01); // 8086 mode
        l4::write_port(chip + 1, 0xFF);
        l4::write_port(chip, 0x0B); // reads give the lines in service
    };
    set_up(first_chip, first_vector, 1 << cascade_line);
    set_up(second_chip, first_vector + 8, cascade_line);
}

/// A chip reports its last line when a request went away before the processor took it.
inline bool is_spurious(unsigned line) {
    return line % 8 == 7 && (l4::read_port(line < 8 ? first_chip : second_chip) & 0x80) == 0;
}

inline void end_interrupt(unsigned line) {
    constexpr std::uint8_t end_line = 0x60;
    if (line >= 8) {
        l4::write_port(second_chip, end_line | (line - 8));
    }
    l4::write_port(first_chip, end_line | (line < 8 ? line : cascade_line));
}

} // namespace kernel::pic
