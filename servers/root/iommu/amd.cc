#include "servers/root/iommu/amd.h"

#include <pc/acpi.h>

namespace root::iommu {
namespace {

constexpr std::uint64_t page_size = 4096;
constexpr std::uint64_t address_limit = std::uint64_t{1} << 46;

bool switch_off(Platform& platform, std::uint64_t registers) {
    constexpr std::uint32_t enabled = 1U << 0;
    // The commands, and the logs of events, page requests and guests' interrupts.
    constexpr std::uint32_t rings = 1U << 12 | 3U << 2 | 3U << 13 | 3U << 28;
    if (registers == 0 || registers % page_size != 0 || registers >= address_limit ||
        !platform.reach({registers, page_size})) {
        return true;
    }
    const std::uint64_t control = registers + 0x18;
    const std::uint32_t found = platform.read(control);
    if (found == ~0U || (found & enabled) == 0) {
        return true;
    }
    platform.write(control, found & ~rings);
    platform.write(control, found & ~rings & ~enabled);
    return (platform.read(control) & enabled) == 0;
}

} // namespace

bool switch_off_amd_units(Platform& platform, pc::acpi::Bytes table) {
    constexpr std::size_t fixed_size = 48;
    bool are_off = true;
    const auto visit = [&](unsigned type_and_flags, pc::acpi::Bytes entry) {
        const unsigned type = type_and_flags & 0xFF;
        if (type == 0x10 || type == 0x11 || type == 0x40) { // a unit may be listed as all three
            are_off = switch_off(platform, pc::acpi::field(entry, 8, 8)) && are_off;
        }
    };
    if (table.size() > fixed_size) { // a malformed one leads to no unit
        static_cast<void>(pc::acpi::for_each_entry(table.subspan(fixed_size), 2, visit));
    }
    return are_off;
}

} // namespace root::iommu
