#include "servers/root/machine/pci.h"

#include <l4/ipc.h>
#include <l4/ports.h>

#include "libfs/common/result.h"

namespace root::pci {
namespace {

using protocol::Error;

constexpr std::uint16_t address_port = 0xCF8;
constexpr std::uint16_t data_port = 0xCFC;
constexpr l4::Word last_function = 0xFFFF;

// Gives the port at which the register then is.
protocol::Result<std::uint16_t> select(l4::Word function, l4::Word offset, l4::Word width) {
    TRY(check(function, offset, width));
    l4::write_port<std::uint32_t>(address_port,
                                  std::uint32_t(1U << 31 | function << 8 | (offset & 0xFC)));
    return std::uint16_t(data_port + offset % 4);
}

class ThroughPorts final : public ConfigurationSpace {
public:
    std::uint32_t read(Address address, unsigned offset, unsigned width) override {
        return std::uint32_t(pci::read(address, offset, width).value_or(~0U));
    }
    void write(Address address, unsigned offset, unsigned width, std::uint32_t value) override {
        static_cast<void>(pci::write(address, offset, width, value));
    }
    void pause(std::uint64_t microseconds) override { l4::sleep(l4::Time::period(microseconds)); }
};

} // namespace

protocol::Result<void> check(l4::Word function, l4::Word offset, l4::Word width) {
    if (function > last_function || offset > 0xFF || (width != 1 && width != 2 && width != 4) ||
        offset % width != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    return {};
}

protocol::Result<l4::Word> read(l4::Word function, l4::Word offset, l4::Word width) {
    const std::uint16_t port = TRY(select(function, offset, width));
    if (width == 1) {
        return l4::read_port(port);
    }
    return width == 2 ? l4::read_port<std::uint16_t>(port) : l4::read_port<std::uint32_t>(port);
}

protocol::Result<void> write(l4::Word function, l4::Word offset, l4::Word width, l4::Word value) {
    const std::uint16_t port = TRY(select(function, offset, width));
    if (width == 1) {
        l4::write_port(port, std::uint8_t(value));
    } else if (width == 2) {
        l4::write_port<std::uint16_t>(port, std::uint16_t(value));
    } else {
        l4::write_port<std::uint32_t>(port, std::uint32_t(value));
    }
    return {};
}

Bus& bus() {
    static ThroughPorts space;
    static Bus scanned{space};
    return scanned;
}

} // namespace root::pci
