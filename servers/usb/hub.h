// The ports of a hub (USB 2.0 chapter 11, USB 3.2 chapter 10). A USB 3 hub is two devices: one for
// SuperSpeed, and one for the rest.
#pragma once

#include "servers/usb/device.h"

namespace usb {

class Hub final : public Ports {
public:
    Hub(Device& device, Function& function) : device_(device), function_(function) {}

    // Switches the ports on, and says how long they need.
    [[nodiscard]] Attempt<Microseconds> start();

    [[nodiscard]] unsigned count() const override { return count_; }
    [[nodiscard]] std::bitset<256> take_news() override;
    [[nodiscard]] std::optional<PortStatus> status(unsigned port) override;
    void acknowledge(unsigned port, const PortStatus& status) override;
    void order(unsigned port, Action action) override;

private:
    [[nodiscard]] bool is_super() const { return device_.route.speed == Speed::super; }
    // Port 0 is the hub itself. A hub that fails a request is reset.
    fs::ConstBytes ask(std::uint8_t number, std::uint16_t value, unsigned port);

    Device& device_;
    Function& function_;
    unsigned count_ = 0;
};

} // namespace usb
