#include "libfs/driver/pci.h"

namespace driver::pci {
namespace {

constexpr unsigned command = 0x04;
constexpr unsigned status = 0x06;
constexpr unsigned first_bar = 0x10;
constexpr unsigned first_capability = 0x34;

constexpr std::uint32_t bus_master = 1U << 2;
constexpr std::uint32_t interrupt_disable = 1U << 10;
constexpr std::uint32_t has_capabilities = 1U << 4;

constexpr unsigned bar_count = 6;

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

bool Function::claim(unsigned unit) const {
    return task::hardware::claim_pci(address_, unit).has_value();
}

Attempt<Registers> Function::map(unsigned bar, std::uint64_t offset, std::size_t size) const {
    constexpr std::uint32_t is_port = 1;
    constexpr std::uint32_t is_wide = 4;
    if (!task::hardware::read_pci(address_, command, 2)) {
        return problem("it is not this server's device");
    }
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
    write(command, 2, (read(command, 2) | bus_master) & ~interrupt_disable);
}

std::optional<Function> Scan::next() {
    const auto address = task::hardware::find_pci(address_);
    if (!address) {
        return std::nullopt;
    }
    address_ = *address + 1U;
    return Function{*address};
}

} // namespace driver::pci
