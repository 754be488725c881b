#include "servers/root/machine/pci.h"

#include <l4/ipc.h>
#include <l4/ports.h>

namespace root::pci {
namespace {

class ThroughPorts final : public ConfigurationSpace {
public:
    std::uint32_t read(Address address, unsigned offset, unsigned width) override {
        const std::uint16_t port = select(address, offset);
        if (width == 1) {
            return l4::read_port(port);
        }
        return width == 2 ? l4::read_port<std::uint16_t>(port) : l4::read_port<std::uint32_t>(port);
    }

    void write(Address address, unsigned offset, unsigned width, std::uint32_t value) override {
        const std::uint16_t port = select(address, offset);
        if (width == 1) {
            l4::write_port(port, std::uint8_t(value));
        } else if (width == 2) {
            l4::write_port<std::uint16_t>(port, std::uint16_t(value));
        } else {
            l4::write_port<std::uint32_t>(port, value);
        }
    }

    void pause(std::uint64_t microseconds) override { l4::sleep(l4::Time::period(microseconds)); }

private:
    // Gives the port at which the register then is.
    static std::uint16_t select(Address address, unsigned offset) {
        constexpr std::uint16_t address_port = 0xCF8;
        constexpr std::uint16_t data_port = 0xCFC;
        l4::write_port<std::uint32_t>(address_port, 1U << 31 | address << 8U | (offset & 0xFC));
        return std::uint16_t(data_port + offset % 4);
    }
};

} // namespace

ConfigurationSpace& space() {
    static ThroughPorts ports;
    return ports;
}

Bus& bus() {
    static Bus scanned{space()};
    return scanned;
}

} // namespace root::pci
