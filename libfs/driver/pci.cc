#include "libfs/driver/pci.h"

#include <task/task.h>

#include <array>

namespace driver::pci {
namespace {

constexpr unsigned command = 0x04;
constexpr unsigned status = 0x06;
constexpr unsigned header_type = 0x0E;
constexpr unsigned first_bar = 0x10;
constexpr unsigned secondary_bus = 0x19;
constexpr unsigned subordinate_bus = 0x1A;
constexpr unsigned first_capability = 0x34;
constexpr unsigned line_register = 0x3C;
constexpr unsigned pin_register = 0x3D;

constexpr std::uint32_t memory_space = 1U << 1;
constexpr std::uint32_t bus_master = 1U << 2;
constexpr std::uint32_t interrupt_disable = 1U << 10;
constexpr std::uint32_t has_capabilities = 1U << 4;
constexpr std::uint32_t multifunction = 0x80;
constexpr std::uint32_t bridge_header = 1;

constexpr unsigned power_management = 0x01;
constexpr unsigned msi = 0x05;
constexpr unsigned msi_x = 0x11;

constexpr unsigned bar_count = 6;
constexpr unsigned functions_a_device = 8;

} // namespace

std::uint32_t Function::read(unsigned offset, unsigned width) const {
    return task::hardware::read_pci(address_, offset, width).value_or(~0U >> (32 - 8 * width));
}

void Function::write(unsigned offset, unsigned width, std::uint32_t value) const {
    static_cast<void>(task::hardware::write_pci(address_, offset, width, value));
}

std::string Function::name() const {
    return format("%02x:%02x.%x", bus(), address_ >> 3 & 31U, address_ & 7U);
}

std::vector<unsigned> Function::capabilities(unsigned id) const {
    constexpr unsigned header_size = 0x40;
    constexpr unsigned most = (256 - header_size) / 4; // a longer list is a loop
    std::vector<unsigned> found;
    unsigned offset = (read(status, 2) & has_capabilities) != 0 ? read(first_capability, 1) : 0;
    for (unsigned seen = 0; offset >= header_size && seen < most; ++seen) {
        offset &= ~3U;
        if (read(offset, 1) == id) {
            found.push_back(offset);
        }
        offset = read(offset + 1, 1);
    }
    return found;
}

std::optional<unsigned> Function::interrupt_line() const {
    const unsigned line = read(line_register, 1);
    if (read(pin_register, 1) == 0 || line < 3 || line > 15) {
        return std::nullopt;
    }
    return line;
}

bool Function::claim(unsigned unit) const {
    return task::hardware::claim_pci(address_, unit).has_value();
}

void Function::wake() const {
    constexpr std::uint32_t power_state = 3;
    constexpr std::int64_t recovery_nanoseconds = 10'000'000;
    for (const unsigned capability : capabilities(power_management)) {
        const std::uint32_t control = read(capability + 4, 2);
        if ((control & power_state) == 0) {
            continue;
        }
        // Leaving D3 may reset the function, addresses and all.
        std::array<std::uint32_t, bar_count> bars{};
        for (unsigned bar = 0; bar < bar_count; ++bar) {
            bars[bar] = read(first_bar + 4 * bar, 4);
        }
        write(capability + 4, 2, control & ~power_state);
        task::sleep(recovery_nanoseconds);
        for (unsigned bar = 0; bar < bar_count; ++bar) {
            write(first_bar + 4 * bar, 4, bars[bar]);
        }
    }
    write(command, 2, read(command, 2) | memory_space);
}

Attempt<Registers> Function::map(unsigned bar, std::uint64_t offset, std::size_t size) const {
    constexpr std::uint32_t is_port = 1;
    constexpr std::uint32_t is_wide = 4;
    const std::uint32_t low = bar < bar_count ? read(first_bar + 4 * bar, 4) : is_port;
    std::uint64_t base = low & ~15U;
    if ((low & (is_port | is_wide)) == is_wide) {
        base |= std::uint64_t{read(first_bar + 4 * bar + 4, 4)} << 32;
    }
    if ((low & is_port) != 0 || base == 0) {
        return problem(format("the firmware gave BAR %u no memory address", bar));
    }
    const auto bytes = task::hardware::map(base + offset, size);
    if (!bytes) {
        return problem(format("its registers at %#lx can't be mapped", base + offset));
    }
    return Registers{bytes->data()};
}

void Function::enable() const {
    // The pin is dead while either kind of message is on.
    for (const unsigned capability : capabilities(msi)) {
        write(capability + 2, 2, read(capability + 2, 2) & ~1U);
    }
    for (const unsigned capability : capabilities(msi_x)) {
        write(capability + 2, 2, read(capability + 2, 2) & ~(1U << 15));
    }
    write(command, 2, (read(command, 2) | bus_master) & ~interrupt_disable);
}

std::optional<Function> Scan::next() {
    while (address_ <= 0xFFFF) {
        const Function function{std::uint16_t(address_)};
        const std::uint32_t vendor = function.vendor();
        const bool present = vendor != 0xFFFF && vendor != 0;
        const std::uint32_t header = present ? function.read(header_type, 1) : 0;
        const bool alone = address_ % functions_a_device == 0 && (header & multifunction) == 0;
        address_ += alone ? functions_a_device : 1;
        if ((header & ~multifunction) == bridge_header) {
            bridges_.push_back(function);
        } else if (present) {
            return function;
        }
    }
    return std::nullopt;
}

void Scan::open_bridges_to(const Function& function) const {
    for (const Function& bridge : bridges_) {
        if (function.bus() > bridge.bus() && bridge.read(secondary_bus, 1) <= function.bus() &&
            function.bus() <= bridge.read(subordinate_bus, 1)) {
            bridge.write(command, 2, bridge.read(command, 2) | memory_space | bus_master);
        }
    }
}

} // namespace driver::pci
