#include "servers/usb/descriptors.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <optional>
#include <utility>

namespace usb {
namespace {

using Kind = Endpoint::Kind;

bool starts_with(fs::ConstBytes bytes, std::uint8_t type, std::size_t size) {
    return bytes.size() >= size && byte_at(bytes, 0) >= size && byte_at(bytes, 1) == type;
}

std::unexpected<std::string> malformed(const char* what) {
    return problem(format("its %s descriptor is malformed", what));
}

// Sizes and intervals that the speed doesn't allow are common, and are brought into range.
std::optional<Endpoint> parse_endpoint(fs::ConstBytes bytes, Speed speed) {
    Endpoint endpoint{.address = std::uint8_t(byte_at(bytes, 2) & 0x8F),
                      .kind = Kind(byte_at(bytes, 3) & 3)};
    const bool is_slow = speed <= Speed::full;
    const unsigned most = speed == Speed::low ? 8 : is_slow ? 64 : largest_packet;
    endpoint.packet_size = std::uint16_t(std::min(pair_at(bytes, 4) & 0x7FFU, most));
    if ((endpoint.address & 15) == 0 || endpoint.packet_size == 0) {
        return std::nullopt;
    }
    if (endpoint.kind == Kind::interrupt) {
        const unsigned interval = std::max<unsigned>(byte_at(bytes, 6), 1);
        endpoint.period =
            std::uint8_t(is_slow ? std::bit_width(interval) + 2 : std::min(interval, 16U) - 1);
        return endpoint;
    }
    if (!is_slow) {
        endpoint.packet_size = speed == Speed::high ? 512 : largest_packet;
    }
    const bool is_usable = endpoint.kind == Kind::bulk && speed != Speed::low &&
                           std::has_single_bit(endpoint.packet_size);
    return is_usable ? std::optional(endpoint) : std::nullopt;
}

} // namespace

const Endpoint* Interface::find(Kind kind, bool is_in) const {
    const auto found = std::ranges::find_if(endpoints, [&](const Endpoint& each) {
        return each.kind == kind && each.is_in() == is_in;
    });
    return found == endpoints.end() ? nullptr : &*found;
}

std::uint16_t usual_packet_size(Speed speed) {
    return speed == Speed::low ? 8 : speed == Speed::super ? 512 : 64;
}

Attempt<std::uint16_t> parse_packet_size(fs::ConstBytes bytes, Speed speed) {
    if (!starts_with(bytes, descriptor::device, 8)) {
        return malformed("device");
    }
    if (speed != Speed::full) { // which alone has a choice
        return usual_packet_size(speed);
    }
    const std::uint8_t size = byte_at(bytes, 7);
    if (size < 8 || size > 64 || !std::has_single_bit(size)) {
        return malformed("device");
    }
    return size;
}

Attempt<DeviceDescriptor> parse_device(fs::ConstBytes bytes) {
    if (!starts_with(bytes, descriptor::device, device_descriptor_size) ||
        byte_at(bytes, 17) == 0) {
        return malformed("device");
    }
    return DeviceDescriptor{pair_at(bytes, 8), pair_at(bytes, 10), byte_at(bytes, 16)};
}

Attempt<std::size_t> parse_total_size(fs::ConstBytes bytes) {
    if (!starts_with(bytes, descriptor::configuration, configuration_header_size) ||
        pair_at(bytes, 2) < byte_at(bytes, 0) || byte_at(bytes, 5) == 0) {
        return malformed("configuration");
    }
    return pair_at(bytes, 2);
}

Attempt<Configuration> parse_configuration(fs::ConstBytes bytes, Speed speed) {
    const std::size_t total = TRY(parse_total_size(bytes));
    Configuration configuration{byte_at(bytes, 5), {}};
    std::bitset<256> numbers;
    std::bitset<256> addresses;
    Interface* interface = nullptr;
    Endpoint* last = nullptr; // if the descriptor just before gave one
    for (bytes = bytes.first(std::min(total, bytes.size())); !bytes.empty();) {
        const std::size_t size = byte_at(bytes, 0);
        if (size < 2 || size > bytes.size()) {
            return malformed("configuration");
        }
        const fs::ConstBytes part = bytes.first(size);
        bytes = bytes.subspan(size);
        Endpoint* const previous = std::exchange(last, nullptr);
        if (byte_at(part, 1) == descriptor::interface) {
            if (size < 9 || (byte_at(part, 3) == 0 && numbers[byte_at(part, 2)])) {
                return malformed("interface");
            }
            interface = nullptr;
            if (byte_at(part, 3) == 0) {
                numbers.set(byte_at(part, 2));
                interface = &configuration.interfaces.emplace_back();
                interface->number = byte_at(part, 2);
                interface->code = byte_at(part, 5) << 16 | byte_at(part, 6) << 8 | byte_at(part, 7);
            }
        } else if (byte_at(part, 1) == descriptor::endpoint && interface != nullptr) {
            if (size < 7) {
                return malformed("endpoint");
            }
            const auto endpoint = parse_endpoint(part, speed);
            if (endpoint && !addresses[endpoint->address]) {
                addresses.set(endpoint->address);
                last = &interface->endpoints.emplace_back(*endpoint);
            }
        } else if (starts_with(part, descriptor::companion, 6) && speed == Speed::super &&
                   previous != nullptr && previous->kind == Kind::bulk) {
            previous->burst = std::min<std::uint8_t>(byte_at(part, 2), 15);
        }
    }
    return configuration;
}

Attempt<HubDescriptor> parse_hub(fs::ConstBytes bytes, Speed speed) {
    const bool is_super = speed == Speed::super;
    if (!starts_with(bytes, is_super ? descriptor::super_speed_hub : descriptor::hub, 7) ||
        byte_at(bytes, 2) == 0 || (is_super && byte_at(bytes, 2) > 15)) {
        return malformed("hub");
    }
    const auto think_time = std::uint8_t(speed == Speed::high ? byte_at(bytes, 3) >> 5 & 3 : 0);
    return HubDescriptor{byte_at(bytes, 2), think_time, 2 * millisecond * byte_at(bytes, 5)};
}

} // namespace usb
