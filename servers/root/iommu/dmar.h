// ACPI's DMAR table: where the VT-d remapping units are, which devices each serves, and which
// memory the firmware's own use of a device needs. Plain C++. Chapter 8 of Intel's "Virtualization
// Technology for Directed I/O" has the format. Only PCI segment 0 is kept.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <vector>

#include "servers/root/devices/pci_bus.h"

namespace root::iommu {

// A device, by the way to it, since the numbers of buses behind bridges may change.
struct Scope {
    enum class Kind : std::uint8_t { endpoint = 1, bridge = 2, io_apic = 3 };

    Kind kind;
    std::uint8_t id; // of an I/O APIC
    std::uint8_t first_bus;
    std::vector<std::uint8_t> path; // each is device << 3 | function

    // None if a step but the last is no bridge.
    [[nodiscard]] std::optional<pci::Address> address(const pci::Bus& bus) const;
    [[nodiscard]] bool covers(const pci::Bus& bus, pci::Address function) const;
};

struct Dmar {
    struct Unit {
        std::uint64_t registers;
        bool serves_the_rest;
        std::vector<Scope> scopes;
    };
    struct Reservation {
        task::Range memory;
        std::vector<Scope> scopes;
    };

    struct Source {
        std::size_t unit;
        pci::Address address;
    };

    bool remaps_interrupts = false;
    std::vector<Unit> units;
    std::vector<Reservation> reservations;

    // The index of its unit, if it has one.
    [[nodiscard]] std::optional<std::size_t> unit_of(const pci::Bus& bus,
                                                     pci::Address function) const;
    [[nodiscard]] std::vector<task::Range> reserved_for(const pci::Bus& bus,
                                                        pci::Address function) const;
    [[nodiscard]] std::optional<Source> find_io_apic(const pci::Bus& bus, std::uint8_t id) const;
};

// `table` has its header. The error completes "the DMAR table ...".
[[nodiscard]] std::expected<Dmar, const char*> parse_dmar(std::span<const std::uint8_t> table);

} // namespace root::iommu
