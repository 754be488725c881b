// An input is physical memory from address 0 on, where the root pointer is.
#include "servers/root/machine/acpi.h"

#include <pc/board.h>

#include <list>
#include <numeric>
#include <vector>

#include "tests/fuzz/fuzz.h"

namespace fuzz {
namespace {

std::string_view memory;
std::list<std::vector<std::uint8_t>> copies; // so that ASan sees a read beyond what was asked for

std::vector<std::uint8_t>& copy_with_checksum(std::string_view bytes, std::size_t checksum) {
    auto& copy = copies.emplace_back(bytes.begin(), bytes.end());
    if (checksum < copy.size()) {
        copy[checksum] -= std::accumulate(copy.begin(), copy.end(), 0);
    }
    return copy;
}

pc::acpi::Bytes read(std::uint64_t address, std::uint64_t size) {
    if (address > memory.size() || size > memory.size() - address) {
        return {};
    }
    return copy_with_checksum(memory.substr(address, size), 9);
}

} // namespace

void try_acpi(std::string_view input) {
    memory = input;
    copies.clear();
    auto& pointer = copy_with_checksum(input.substr(0, 20), 8);
    const auto& rest = copy_with_checksum(input.substr(pointer.size(), 16), 12);
    pointer.insert(pointer.end(), rest.begin(), rest.end());
    const pc::acpi::Tables tables{pointer, read};

    const pc::Wiring wiring = pc::read_wiring(tables);
    INVARIANT(wiring.io_apic_count == 0 || tables.lists("APIC"));
    for (const auto& chip : std::span{wiring.io_apics}.first(wiring.io_apic_count)) {
        INVARIANT(chip.address != 0 && chip.address % 16 == 0);
    }
    for (const pc::Wiring::Wire& wire : wiring.wires) {
        INVARIANT(wire.input == wire.nowhere ||
                  std::ranges::count(wiring.wires, wire.input, &pc::Wiring::Wire::input) == 1);
    }
    INVARIANT(pc::read_timers(tables).hpet_address % 8 == 0);
    if (const auto how = root::acpi::find_power_off(tables)) {
        INVARIANT(how->controls[0].port != 0 && how->controls[0].sleep_type < 8);
    }
}

} // namespace fuzz
