#include "servers/usb/hub.h"

#include <algorithm>
#include <array>

namespace usb {
namespace {

constexpr unsigned most_hubs = 5;

namespace feature {
constexpr std::uint16_t enable = 1;
constexpr std::uint16_t reset = 4;
constexpr std::uint16_t power = 8;
constexpr std::uint16_t warm_reset = 28;
// What clears each bit of a port's changes. The last three are SuperSpeed's.
constexpr std::array<std::uint16_t, 8> changes{16, 17, 18, 19, 20, 29, 25, 26};
} // namespace feature

} // namespace

Attempt<Microseconds> Hub::start() {
    if (device_.route.hubs == most_hubs) {
        return problem("USB allows only five hubs in a row");
    }
    const std::uint16_t type = is_super() ? descriptor::super_speed_hub : descriptor::hub;
    const Completion answer = device_.control(
        {Request::in | Request::of_class, Request::get_descriptor, std::uint16_t(type << 8)},
        is_super() ? 12 : 15);
    const HubDescriptor hub = TRY(parse_hub(answer.data, device_.route.speed));
    TRY(device_.slot().make_hub(hub));
    if (is_super()) {
        ask(Request::set_hub_depth, device_.route.hubs, 0);
    }
    count_ = hub.ports;
    for (unsigned port = 1; port <= count_; ++port) {
        order(port, Action::power);
    }
    if (device_.needs_reset) {
        return problem("the hub does not switch its ports on");
    }
    return hub.power_time;
}

fs::ConstBytes Hub::ask(std::uint8_t number, std::uint16_t value, unsigned port) {
    if (device_.needs_reset) {
        return {};
    }
    const std::size_t length = number == Request::get_status ? 4 : 0;
    const auto type = std::uint8_t(Request::of_class | (length != 0 ? Request::in : 0) |
                                   (port != 0 ? Request::to_port : Request::to_device));
    const Completion answer = device_.control({type, number, value, std::uint16_t(port)}, length);
    // One whose ports are always on may refuse to switch them.
    device_.needs_reset = answer.ending == Ending::failed || answer.data.size() != length;
    return device_.needs_reset ? fs::ConstBytes{} : answer.data;
}

std::bitset<256> Hub::take_news() {
    std::bitset<256> news;
    const auto report = device_.take_report(function_);
    if (!report) {
        return news;
    }
    for (unsigned bit = 0; bit <= count_ && bit / 8 < report->size(); ++bit) {
        news[bit] = (byte_at(*report, bit / 8) >> bit % 8 & 1) != 0;
    }
    if (news[0]) { // its supply has changed or is overloaded, which may have switched ports off
        ask(Request::clear_feature, 0, 0);
        ask(Request::clear_feature, 1, 0);
        news.set();
    }
    device_.start(function_, function_.in.packet_size, {});
    return news;
}

std::optional<PortStatus> Hub::status(unsigned port) {
    const fs::ConstBytes answer = ask(Request::get_status, 0, port);
    if (answer.empty()) {
        return std::nullopt;
    }
    const std::bitset<16> bits = pair_at(answer, 0);
    const Speed slower = bits[9] ? Speed::low : bits[10] ? Speed::high : Speed::full;
    return PortStatus{.is_connected = bits[0],
                      .is_enabled = bits[1],
                      .is_resetting = bits[4],
                      .is_powered = bits[is_super() ? 9 : 8],
                      .is_overloaded = bits[3],
                      .is_stuck = is_super() && is_stuck_link(pair_at(answer, 0) >> 5 & 15),
                      .has_changed = (pair_at(answer, 2) & 1) != 0,
                      .speed = is_super() ? Speed::super : std::min(slower, device_.route.speed),
                      .changes = pair_at(answer, 2) & (is_super() ? 0xF9U : 0x1FU)};
}

void Hub::acknowledge(unsigned port, const PortStatus& status) {
    for (unsigned bit = 0; bit < feature::changes.size(); ++bit) {
        if ((status.changes >> bit & 1) != 0) {
            ask(Request::clear_feature, feature::changes[bit], port);
        }
    }
}

void Hub::order(unsigned port, Action action) {
    if (action == Action::power) {
        ask(Request::set_feature, feature::power, port);
    } else if (action != Action::disable) {
        ask(Request::set_feature, action == Action::reset ? feature::reset : feature::warm_reset,
            port);
    } else if (!is_super()) {
        ask(Request::clear_feature, feature::enable, port);
    }
}

} // namespace usb
