// One device, from its address on: its descriptors, its configuration and its transfers.
#pragma once

#include "servers/usb/host.h"

namespace usb {

enum class Class : std::uint8_t { hub, keyboard, storage };

// An interface that somebody here can drive.
struct Function {
    Class kind;
    std::uint8_t number;
    Endpoint in;
    Endpoint out{}; // of storage alone
    std::uint64_t handle = 0;
    const Endpoint* busy = nullptr; // the one with a transfer under way
    unsigned failures = 0;          // of reports, in a row
};

class Device {
public:
    // `translator` is the hub that the route names as such.
    Device(std::unique_ptr<Slot> slot, const Route& route, Device* translator)
        : route(route), translator(translator), slot_(std::move(slot)) {}

    // One with no function is left unconfigured.
    [[nodiscard]] Attempt<> configure();

    [[nodiscard]] Slot& slot() const { return *slot_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    // Of its descriptors and its serial number.
    [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

    Completion control(Request request, std::size_t length = 0, fs::ConstBytes data = {});

    void start(Function& function, std::size_t length, fs::ConstBytes data);
    // An endpoint that has stalled or failed is reset, on both sides.
    [[nodiscard]] std::optional<Completion> finish(Function& function);

    // Listens on the interrupt endpoint, and gives what has come, until the next call.
    [[nodiscard]] std::optional<fs::ConstBytes> take_report(Function& function);

    const Route route;
    Device* const translator;
    std::vector<Function> functions;
    bool needs_reset = false;

private:
    [[nodiscard]] Attempt<fs::ConstBytes> describe(std::uint8_t type, std::size_t length,
                                                   std::uint8_t index = 0,
                                                   std::uint16_t language = 0);
    [[nodiscard]] Attempt<> choose(const Interface& interface);
    void read_serial_number(std::uint8_t index);
    void clear_translator(const Endpoint& endpoint);

    std::unique_ptr<Slot> slot_;
    std::string name_;
    std::uint64_t fingerprint_ = 0;
};

} // namespace usb
