// How to switch a PC off, from its ACPI tables. Plain C++.
//
// The FADT has the power registers and leads to the DSDT, whose byte code defines \_S5: the values
// that mean "off". No code is run, so a \_S5 that is computed, and the preparations of \_PTS, are
// beyond this. Firmware ships these tables with wrong checksums, which therefore go unchecked.
#pragma once

#include <pc/acpi.h>

#include <array>
#include <cstdint>
#include <optional>

namespace root::acpi {

struct PowerOff {
    struct Control {
        std::uint16_t port = 0; // zero if there is none
        std::uint8_t sleep_type = 0;
    };

    std::array<Control, 2> controls; // PM1a and PM1b
    std::uint16_t enable_port = 0;   // zero if ACPI is always on
    std::uint8_t enable_command = 0;
    bool is_hardware_reduced = false; // the first control is then the byte of sleep control
};

[[nodiscard]] std::optional<PowerOff> find_power_off(const pc::acpi::Tables& tables);

} // namespace root::acpi
