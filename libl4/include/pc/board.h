// Where a PC's interrupt controllers and timers are, by its ACPI tables. Plain C++.
#pragma once

#include <pc/acpi.h>

namespace pc {

inline constexpr unsigned isa_line_count = 16;

/// From the MADT.
struct Wiring {
    struct IoApic {
        std::uint32_t address;
        std::uint32_t first_input; // in the numbering that all of them share
        std::uint8_t id;
    };

    /// Where an ISA line arrives.
    struct Wire {
        static constexpr std::uint32_t nowhere = ~0U;

        std::uint32_t input = nowhere;
        bool is_level = false;
        bool is_active_low = false;
    };

    static constexpr unsigned most_io_apics = 32;

    IoApic io_apics[most_io_apics]{};
    unsigned io_apic_count = 0; // 0 also if the table is missing or damaged
    Wire wires[isa_line_count];
};

inline Wiring read_wiring(const acpi::Tables& tables) {
    using acpi::field;
    constexpr std::size_t first_entry = 44;
    constexpr unsigned io_apic = 1;
    constexpr unsigned line_override = 2;
    const acpi::Bytes table = tables.find("APIC");
    Wiring wiring;
    bool is_sound = table.size() >= first_entry;
    const auto take = [&](unsigned type, acpi::Bytes entry) {
        if (type == io_apic) {
            const auto address = std::uint32_t(field(entry, 4, 4));
            is_sound = is_sound && entry.size() >= 12 && address != 0 && address % 16 == 0;
            if (wiring.io_apic_count < Wiring::most_io_apics) {
                wiring.io_apics[wiring.io_apic_count++] = {
                    address, std::uint32_t(field(entry, 8, 4)), std::uint8_t(field(entry, 2, 1))};
            }
        } else if (type == line_override) {
            const std::uint64_t line = field(entry, 3, 1);
            const std::uint64_t flags = field(entry, 8, 2);
            is_sound = is_sound && entry.size() >= 10;
            if (field(entry, 2, 1) == 0 && line < isa_line_count) { // bus 0 is ISA
                const auto input = std::uint32_t(field(entry, 4, 4));
                for (Wiring::Wire& other : wiring.wires) { // as line 0 mostly displaces line 2
                    other = other.input == input ? Wiring::Wire{} : other;
                }
                wiring.wires[line] = {input, (flags >> 2 & 3) == 3, (flags & 3) == 3};
            }
        }
    };
    for (unsigned line = 0; line < isa_line_count; ++line) {
        wiring.wires[line].input = line;
    }
    if (!is_sound || !acpi::for_each_entry(table.subspan(first_entry), 1, take) || !is_sound) {
        return {};
    }
    return wiring;
}

/// Zero for one that the machine lacks.
struct Timers {
    std::uint16_t pm_timer_port = 0;
    std::uint64_t hpet_address = 0;
};

namespace acpi {

enum class AddressSpace : std::uint8_t { memory = 0, ports = 1 };

/// What the generic address structure at `offset` holds, if it is of that space. Else zero.
constexpr std::uint64_t address_in(AddressSpace space, Bytes table, std::size_t offset) {
    return AddressSpace(field(table, offset, 1)) == space ? field(table, offset + 4, 8) : 0;
}

/// The FADT names a register twice, and the extended field wins. Zero if it is no port.
constexpr std::uint16_t fixed_port(Bytes fadt, std::size_t offset, std::size_t extended_offset) {
    const std::uint64_t extended = address_in(AddressSpace::ports, fadt, extended_offset);
    const std::uint64_t port = extended != 0 ? extended : field(fadt, offset, 4);
    return port <= 0xFFFF ? port : 0;
}

/// Such a machine has none of the PM1 registers, whatever its FADT holds in their fields.
constexpr bool is_hardware_reduced(Bytes fadt) {
    return (field(fadt, 112, 4) >> 20 & 1) != 0;
}

} // namespace acpi

inline Timers read_timers(const acpi::Tables& tables) {
    const acpi::Bytes fadt = tables.find("FACP");
    const bool has_pm_timer = !acpi::is_hardware_reduced(fadt) && acpi::field(fadt, 91, 1) == 4;
    const auto hpet = acpi::address_in(acpi::AddressSpace::memory, tables.find("HPET"), 40);
    return {has_pm_timer ? acpi::fixed_port(fadt, 76, 208) : std::uint16_t{0},
            hpet % 8 == 0 ? hpet : 0};
}

} // namespace pc
