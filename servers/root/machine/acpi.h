// How to switch a PC off, from its ACPI tables. Plain C++.
//
// The root pointer leads to a list of tables. One of them, the FADT, has the power registers and
// leads to the DSDT, whose byte code defines \_S5: the values that mean "off". No code is run, so a
// \_S5 that is computed, and the preparations of \_PTS, are beyond this.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace root::acpi {

using Bytes = std::span<const std::uint8_t>;

// Physical memory. Empty if it cannot be read.
using Reader = Bytes (*)(std::uint64_t address, std::uint64_t size);

struct PowerOff {
    struct Control {
        std::uint16_t port = 0; // zero if there is none
        std::uint8_t sleep_type = 0;
    };

    std::array<Control, 2> controls; // PM1a and PM1b
    std::uint16_t enable_port = 0;   // zero if ACPI is always on
    std::uint8_t enable_command = 0;
};

[[nodiscard]] std::optional<PowerOff> find_power_off(Bytes root_pointer, Reader read);

} // namespace root::acpi
