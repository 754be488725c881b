#include "servers/root/devices/pci_bus.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace root::pci {
namespace {

constexpr unsigned command = 0x04;
constexpr unsigned status = 0x06;
constexpr unsigned cache_line_size = 0x0C;
constexpr unsigned header_type = 0x0E;
constexpr unsigned first_bar = 0x10;
constexpr unsigned bus_numbers = 0x18;
constexpr unsigned prefetchable_window = 0x24;
constexpr unsigned first_capability = 0x34;
constexpr unsigned header_size = 0x40;

constexpr std::uint32_t port_space = 1U << 0;
constexpr std::uint32_t memory_space = 1U << 1;
constexpr std::uint32_t bus_master = 1U << 2;
constexpr std::uint32_t interrupt_disable = 1U << 10;
constexpr std::uint32_t has_capabilities = 1U << 4;
constexpr std::uint32_t multifunction = 0x80;
constexpr std::uint32_t bridge_header = 1;

namespace id {
constexpr unsigned power_management = 0x01;
constexpr unsigned msi = 0x05;
constexpr unsigned vendor_specific = 0x09;
constexpr unsigned express = 0x10;
constexpr unsigned msi_x = 0x11;
} // namespace id

constexpr unsigned functions_a_device = 8;

std::string hex(std::uint32_t value, unsigned digits) {
    std::string text;
    while (digits-- > 0) {
        text += "0123456789abcdef"[value >> 4 * digits & 15U];
    }
    return text;
}

} // namespace

std::string name_of(Address address) {
    return hex(address >> 8U, 2) + ':' + hex(address >> 3U & 31U, 2) + '.' + hex(address & 7U, 1);
}

bool Function::matches(std::string_view pattern) const {
    return is_endpoint && !pattern.empty() &&
           (hex(class_code, 6).starts_with(pattern) ||
            hex(vendor, 4) + ':' + hex(device, 4) == pattern);
}

Bus::Bus(ConfigurationSpace& space) : space_(space) {
    for (unsigned next = 0; next <= 0xFFFF;) {
        const auto address = Address(next);
        const std::uint32_t identity = space_.read(address, 0, 4);
        const auto vendor = std::uint16_t(identity);
        const bool is_present = vendor != 0xFFFF && vendor != 0;
        const std::uint32_t header = is_present ? space_.read(address, header_type, 1) : 0;
        const bool is_alone = next % functions_a_device == 0 && (header & multifunction) == 0;
        next += is_alone ? functions_a_device : 1;
        if (!is_present) {
            continue;
        }
        Function function{.address = address,
                          .vendor = vendor,
                          .device = std::uint16_t(identity >> 16),
                          .class_code = space_.read(address, 8, 4) >> 8,
                          .is_endpoint = (header & ~multifunction) == 0};
        if ((header & ~multifunction) == bridge_header) {
            const std::uint32_t buses = space_.read(address, bus_numbers, 4);
            if ((buses >> 8 & 0xFF) > address >> 8U) { // else it was given no bus
                function.first_bus = buses >> 8 & 0xFF;
                function.last_bus = buses >> 16 & 0xFF;
            }
        }
        functions_.push_back(function);
    }
}

const Function* Bus::find(Address address) const {
    const auto found = std::ranges::find(functions_, address, &Function::address);
    return found == functions_.end() ? nullptr : &*found;
}

void Bus::prepare(Address address) {
    Function& function = *std::ranges::find(functions_, address, &Function::address);
    if (function.is_prepared) {
        return;
    }
    function.is_prepared = true;
    wake(address);
    change(address, command, port_space | memory_space, 0); // a BAR moves while it is measured
    bool are_all_ports_placed = true;
    for (const Bar& bar : bars(function)) {
        const std::uint64_t size = measure(address, bar);
        if (size != 0 && bar.start != 0) {
            (bar.is_ports ? function.ports : function.memory).push_back({bar.start, size});
        } else if (size != 0 && bar.is_ports) {
            are_all_ports_placed = false; // it would answer at the ports from 0 on
        }
    }
    if (!are_all_ports_placed) {
        function.ports.clear();
    }
    const std::uint32_t spaces = memory_space | (function.ports.empty() ? 0 : port_space);
    change(address, command, 0, spaces);
    for (const Function& bridge : functions_) {
        if (bridge.leads_to(address)) {
            change(bridge.address, command, 0, spaces | bus_master);
        }
    }
}

void Bus::wake(Address address) {
    constexpr std::uint32_t power_state = 3;
    constexpr std::uint64_t recovery_microseconds = 10'000;
    const unsigned power = capability(address, id::power_management);
    if (power == 0 || (space_.read(address, power + 4, 2) & power_state) == 0) {
        return;
    }
    // Leaving D3 may reset the function, addresses and all.
    std::array<std::uint32_t, (header_size - first_bar) / 4> kept{};
    for (unsigned i = 0; i < kept.size(); ++i) {
        kept[i] = space_.read(address, first_bar + 4 * i, 4);
    }
    change(address, power + 4, power_state, 0);
    space_.pause(recovery_microseconds);
    for (unsigned i = 0; i < kept.size(); ++i) {
        space_.write(address, first_bar + 4 * i, 4, kept[i]);
    }
}

std::vector<Bus::Bar> Bus::bars(const Function& function) const {
    const unsigned end = first_bar + 4 * (function.is_endpoint ? 6 : 2);
    std::vector<Bar> found;
    for (unsigned offset = first_bar; offset < end; offset += found.back().is_wide ? 8 : 4) {
        const std::uint32_t low = space_.read(function.address, offset, 4);
        const bool is_ports = (low & 1) != 0;
        const bool is_wide = (low & 7) == 4 && offset + 4 < end;
        const std::uint64_t high = is_wide ? space_.read(function.address, offset + 4, 4) : 0;
        found.push_back({offset, is_ports, is_wide, high << 32 | (low & (is_ports ? ~3U : ~15U))});
    }
    return found;
}

std::uint64_t Bus::measure(Address address, const Bar& bar) {
    std::uint64_t writable = 0;
    for (unsigned half = 0; half < (bar.is_wide ? 2U : 1U); ++half) {
        const unsigned offset = bar.offset + 4 * half;
        const std::uint32_t old = space_.read(address, offset, 4);
        space_.write(address, offset, 4, ~0U);
        writable |= std::uint64_t{space_.read(address, offset, 4)} << 32 * half;
        space_.write(address, offset, 4, old);
    }
    writable &= ~std::uint64_t{bar.is_ports ? 3U : 15U};
    return writable & -writable;
}

bool Bus::has_neighbour(Address address, task::Range pages) const {
    const auto is_inside = [pages](const Bar& bar) {
        return !bar.is_ports && pages.contains(bar.start);
    };
    return std::ranges::any_of(functions_, [&](const Function& other) {
        return other.address != address && std::ranges::any_of(bars(other), is_inside);
    });
}

std::vector<unsigned> Bus::capabilities(Address address) const {
    constexpr unsigned most = (256 - header_size) / 4; // a longer list is a loop
    std::vector<unsigned> found;
    const bool has_list = (space_.read(address, status, 2) & has_capabilities) != 0;
    unsigned offset = has_list ? space_.read(address, first_capability, 1) & ~3U : 0;
    while (offset >= header_size && found.size() < most) {
        found.push_back(offset);
        offset = space_.read(address, offset + 1, 1) & ~3U;
    }
    return found;
}

unsigned Bus::capability(Address address, unsigned id) const {
    for (const unsigned offset : capabilities(address)) {
        if (space_.read(address, offset, 1) == id) {
            return offset;
        }
    }
    return 0;
}

// How many bytes of a capability are not the driver's to write.
unsigned Bus::guarded_size(Address address, unsigned capability) const {
    const std::uint32_t flags = space_.read(address, capability + 2, 2);
    switch (space_.read(address, capability, 1)) {
    case id::vendor_specific:
        return 2;
    case id::msi: // longer for a wide address, and for masks
        return 12 + ((flags & 0x80) != 0 ? 4 : 0) + ((flags & 0x100) != 0 ? 8 : 0);
    case id::msi_x:
        return 12;
    case id::express: // by its version
        return (flags & 15) == 1 ? 0x14 : 0x34;
    default:
        return 8;
    }
}

bool Bus::write_for_driver(Address address, unsigned offset, unsigned width, std::uint32_t value) {
    if (offset == command || offset == command + 1) {
        const std::uint32_t written = width == 1 ? 0xFFU << 8 * (offset - command) : 0xFFFF;
        const std::uint32_t own = written & (bus_master | interrupt_disable);
        change(address, command, own, value << 8 * (offset - command) & own);
        return true;
    }
    const auto is_hit = [&](unsigned capability) {
        return capability < offset + width &&
               offset < capability + guarded_size(address, capability);
    };
    const bool is_harmless =
        offset < header_size
            ? offset == status || (offset >= cache_line_size && offset + width <= header_type)
            : std::ranges::none_of(capabilities(address), is_hit);
    if (is_harmless) {
        space_.write(address, offset, width, value);
    }
    return is_harmless;
}

bool Bus::starts_dma(unsigned offset, std::uint32_t value) {
    return offset == command && (value & bus_master) != 0;
}

void Bus::stop_messages(Address address) {
    if (const unsigned msi = capability(address, id::msi)) {
        change(address, msi + 2, 1U << 0, 0);
    }
    if (const unsigned msi_x = capability(address, id::msi_x)) {
        change(address, msi_x + 2, 1U << 15, 0);
    }
}

void Bus::silence(Address address) {
    change(address, command, bus_master, interrupt_disable);
    stop_messages(address);
}

std::vector<Address> Bus::requesters(Address address) const {
    constexpr std::uint16_t marvell = 0x1B4B;
    constexpr unsigned express_to_pci = 7;
    constexpr unsigned pci_to_express = 8;
    std::vector<Address> names{address};
    // Its SATA controllers send some requests as function 1.
    if (const Function* own = find(address); own != nullptr && own->vendor == marvell) {
        names.push_back(Address((address & ~7U) | 1U));
    }
    // Conventional PCI carries no names, so a bridge from it gives a request one of its own.
    for (const Function& bridge : std::views::reverse(functions_)) {
        if (!bridge.leads_to(address)) {
            continue;
        }
        const unsigned express = capability(bridge.address, id::express);
        const unsigned kind = express == 0 ? 0 : space_.read(bridge.address, express + 2, 1) >> 4;
        if (express == 0 || kind == express_to_pci || kind == pci_to_express) {
            // Many a bridge from PCI Express lacks the capability, so either name may come.
            names.push_back(Address(bridge.first_bus << 8));
            names.push_back(bridge.address);
        }
    }
    return names;
}

std::uint64_t Bus::find_hole(std::uint64_t start, std::uint64_t size) const {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> windows; // the first and the last byte
    for (const Function& bridge : functions_) {
        if (bridge.first_bus <= bridge.last_bus) {
            const auto word = [&](unsigned index) -> std::uint64_t {
                return space_.read(bridge.address, prefetchable_window + 4 * index, 4);
            };
            windows.emplace_back(word(1) << 32 | (word(0) & 0xFFF0) << 16,
                                 word(2) << 32 | word(0) | 0xFFFFF);
        }
    }
    std::ranges::sort(windows);
    for (const auto& [first, last] : windows) {
        if (first <= last && first < start + size && start <= last) {
            start = task::round_up(last + 1, size);
        }
    }
    return start;
}

void Bus::change(Address address, unsigned offset, std::uint32_t cleared, std::uint32_t set) {
    space_.write(address, offset, 2, (space_.read(address, offset, 2) & ~cleared) | set);
}

} // namespace root::pci
