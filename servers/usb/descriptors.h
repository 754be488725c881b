// What a device says of itself (USB 2.0 and 3.2, chapters 9 to 11). None of it is trusted.
#pragma once

#include <vector>

#include "libfs/common/types.h"
#include "libfs/driver/attempt.h"

namespace usb {

using namespace driver;

enum class Speed : std::uint8_t { low, full, high, super };

inline constexpr std::size_t device_descriptor_size = 18;
inline constexpr std::size_t configuration_header_size = 9;
inline constexpr unsigned largest_packet = 1024;

struct Endpoint {
    enum class Kind : std::uint8_t { control, isochronous, bulk, interrupt };

    std::uint8_t address = 0;
    Kind kind = Kind::control;
    std::uint16_t packet_size = 0;
    std::uint8_t burst = 0;  // packets beyond the first
    std::uint8_t period = 0; // it is asked every 125 µs times 2 to this power

    [[nodiscard]] bool is_in() const { return (address & 0x80) != 0; }
};

struct Interface {
    std::uint8_t number;
    std::uint32_t code; // class, subclass and protocol, as in 0x080650
    std::vector<Endpoint> endpoints;

    [[nodiscard]] const Endpoint* find(Endpoint::Kind kind, bool is_in) const;
};

// It has each interface's first setting, and of that the bulk and interrupt endpoints that can be
// used. No two have the same address.
struct Configuration {
    std::uint8_t value;
    std::vector<Interface> interfaces;
};

struct DeviceDescriptor {
    std::uint16_t vendor;
    std::uint16_t product;
    std::uint8_t serial_string; // 0 if it has none
};

struct HubDescriptor {
    std::uint8_t ports;
    std::uint8_t think_time; // of its transaction translator
    Microseconds power_time;
};

// What the control endpoint's packet size is taken to be until the device has told it.
[[nodiscard]] std::uint16_t usual_packet_size(Speed speed);
// From the first 8 bytes of a device descriptor.
[[nodiscard]] Attempt<std::uint16_t> parse_packet_size(fs::ConstBytes bytes, Speed speed);
[[nodiscard]] Attempt<DeviceDescriptor> parse_device(fs::ConstBytes bytes);
// From a configuration's header.
[[nodiscard]] Attempt<std::size_t> parse_total_size(fs::ConstBytes bytes);
[[nodiscard]] Attempt<Configuration> parse_configuration(fs::ConstBytes bytes, Speed speed);
[[nodiscard]] Attempt<HubDescriptor> parse_hub(fs::ConstBytes bytes, Speed speed);

[[nodiscard]] inline std::uint8_t byte_at(fs::ConstBytes bytes, std::size_t offset) {
    return std::to_integer<std::uint8_t>(bytes[offset]);
}

[[nodiscard]] inline std::uint16_t pair_at(fs::ConstBytes bytes, std::size_t offset) {
    return std::uint16_t(byte_at(bytes, offset) | byte_at(bytes, offset + 1) << 8);
}

namespace descriptor {
inline constexpr std::uint8_t device = 1;
inline constexpr std::uint8_t configuration = 2;
inline constexpr std::uint8_t string = 3;
inline constexpr std::uint8_t interface = 4;
inline constexpr std::uint8_t endpoint = 5;
inline constexpr std::uint8_t hub = 0x29;
inline constexpr std::uint8_t super_speed_hub = 0x2A;
inline constexpr std::uint8_t companion = 0x30;
} // namespace descriptor

} // namespace usb
