#include "servers/root/machine/pci.h"

#include <l4/ports.h>

#include <algorithm>
#include <vector>

#include "libfs/common/result.h"

namespace root::pci {
namespace {

using protocol::Error;

constexpr std::uint16_t address_port = 0xCF8;
constexpr std::uint16_t data_port = 0xCFC;
constexpr l4::Word last_function = 0xFFFF;

struct Claim {
    task::Id task;
    l4::Word function;
    l4::Word unit;
};

std::vector<Claim> claims;

// Gives the port at which the register then is.
protocol::Result<std::uint16_t> select(l4::Word function, l4::Word offset, l4::Word width) {
    if (function > last_function || offset > 0xFF || (width != 1 && width != 2 && width != 4) ||
        offset % width != 0) {
        return std::unexpected(Error::invalid_argument);
    }
    l4::write_port<std::uint32_t>(address_port,
                                  std::uint32_t(1U << 31 | function << 8 | (offset & 0xFC)));
    return std::uint16_t(data_port + offset % 4);
}

void silence(l4::Word function) {
    constexpr l4::Word command = 4;
    constexpr l4::Word bus_master = 1U << 2;
    constexpr l4::Word interrupt_disable = 1U << 10;
    if (const auto old = read(function, command, 2)) {
        static_cast<void>(write(function, command, 2, (*old & ~bus_master) | interrupt_disable));
    }
}

} // namespace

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

protocol::Result<void> claim(task::Id task, l4::Word function, l4::Word unit) {
    if (function > last_function) {
        return std::unexpected(Error::invalid_argument);
    }
    const auto same = std::ranges::find_if(claims, [&](const Claim& other) {
        return other.function == function && other.unit == unit;
    });
    if (same == claims.end()) {
        claims.push_back({task, function, unit});
    } else if (same->task != task) {
        return std::unexpected(Error::busy);
    }
    return {};
}

void forget(task::Id task) {
    for (const Claim& claim : claims) {
        const auto shares = [&](const Claim& other) {
            return other.function == claim.function && other.task != task;
        };
        if (claim.task == task && std::ranges::none_of(claims, shares)) {
            silence(claim.function);
        }
    }
    std::erase_if(claims, [task](const Claim& claim) { return claim.task == task; });
}

} // namespace root::pci
