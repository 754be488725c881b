// What the bus needs of a host controller, and of a hub.
#pragma once

#include <bitset>
#include <memory>
#include <optional>

#include "servers/usb/descriptors.h"

namespace usb {

inline constexpr std::size_t largest_transfer = 65536;

// The way to a device.
struct Route {
    std::uint8_t root_port = 0;
    std::uint32_t hub_ports = 0; // four bits for each hub, the root's nearest lowest
    std::uint8_t hubs = 0;
    Speed speed = Speed::full;
    std::uint8_t speed_number = 0; // the controller's own, which only a root port tells
    // Of a low- or full-speed device: the nearest high-speed hub, which translates for it.
    std::uint8_t translator_slot = 0;
    std::uint8_t translator_port = 0;
};

struct Request {
    std::uint8_t type;
    std::uint8_t number;
    std::uint16_t value = 0;
    std::uint16_t index = 0;

    static constexpr std::uint8_t in = 0x80;
    static constexpr std::uint8_t of_class = 0x20;
    static constexpr std::uint8_t to_device = 0;
    static constexpr std::uint8_t to_interface = 1;
    static constexpr std::uint8_t to_endpoint = 2;
    static constexpr std::uint8_t to_port = 3;

    static constexpr std::uint8_t get_status = 0;
    static constexpr std::uint8_t clear_feature = 1;
    static constexpr std::uint8_t set_feature = 3;
    static constexpr std::uint8_t get_descriptor = 6;
    static constexpr std::uint8_t clear_translator = 8;
    static constexpr std::uint8_t set_configuration = 9;
    static constexpr std::uint8_t set_hub_depth = 12;
};

enum class Ending : std::uint8_t { done, stalled, failed };

struct Completion {
    Ending ending;
    fs::ConstBytes data{}; // what came in, until the next transfer
};

// The controller's side of a device that has an address. Destroying it ends every transfer.
class Slot {
public:
    virtual ~Slot() = default;

    [[nodiscard]] virtual std::uint8_t number() const = 0;
    [[nodiscard]] virtual std::uint8_t address() const = 0;

    [[nodiscard]] virtual Attempt<> set_packet_size(std::uint16_t size) = 0;
    [[nodiscard]] virtual Attempt<> add(std::span<const Endpoint> endpoints) = 0;
    [[nodiscard]] virtual Attempt<> make_hub(const HubDescriptor& hub) = 0;

    // Each sends `data`, or else asks for `length` bytes. The first waits, for a bounded time.
    [[nodiscard]] virtual Completion control(Request request, std::size_t length,
                                             fs::ConstBytes data) = 0;
    virtual void start(const Endpoint& endpoint, std::size_t length, fs::ConstBytes data) = 0;

    // Nothing while the transfer is under way. After a failure, the controller's side of the
    // endpoint starts afresh.
    [[nodiscard]] virtual std::optional<Completion> finish(const Endpoint& endpoint) = 0;
};

struct PortStatus {
    bool is_connected = false;
    bool is_enabled = false;
    bool is_resetting = false;
    bool is_powered = true;
    bool is_overloaded = false;
    bool is_stuck = false;    // a SuperSpeed link that only a warm reset revives
    bool has_changed = false; // something was plugged in or pulled
    Speed speed = Speed::full;
    std::uint32_t changes = 0; // for acknowledge()
};

// Those of a hub or of the controller. They count from 1.
class Ports {
public:
    enum class Action : std::uint8_t { power, reset, warm_reset, disable };

    virtual ~Ports() = default;

    [[nodiscard]] virtual unsigned count() const = 0;
    // Those that have had news since the last call.
    [[nodiscard]] virtual std::bitset<256> take_news() = 0;
    [[nodiscard]] virtual std::optional<PortStatus> status(unsigned port) = 0;
    virtual void acknowledge(unsigned port, const PortStatus& status) = 0;
    virtual void order(unsigned port, Action action) = 0;
};

// Of a SuperSpeed link: SS.Inactive and Compliance Mode.
[[nodiscard]] inline bool is_stuck_link(unsigned state) {
    return state == 6 || state == 10;
}

class Controller : public Ports {
public:
    // From any state, with no slot left. It forgets every device, and resets every port.
    [[nodiscard]] virtual Attempt<> start() = 0;
    virtual void halt() = 0;

    // Takes in what has completed. After an error, only start() helps.
    [[nodiscard]] virtual Attempt<> poll() = 0;

    // For the device whose port was just reset.
    [[nodiscard]] virtual Attempt<std::unique_ptr<Slot>> address(const Route& route) = 0;
};

} // namespace usb
