// The interrupt of a PCI function, by the best way that the function and the kernel have.
#pragma once

#include <l4/ipc.h>
#include <task/hardware.h>

#include "libfs/driver/attempt.h"

namespace driver {

class Interrupt {
public:
    using Kind = task::hardware::InterruptKind;

    // One that never fires.
    Interrupt() = default;

    // For a function that is claimed, on the thread that is to wait.
    explicit Interrupt(std::uint16_t function)
        : route_(task::hardware::route_interrupt(function).value_or(Route{})) {
        attach();
    }

    [[nodiscard]] Kind kind() const { return route_.kind; }

    // A message is over when it has been sent. A pin must be dropped, by way of the registers.
    [[nodiscard]] bool is_message() const { return kind() == Kind::msi || kind() == Kind::msi_x; }

    // Who sends to this thread at each interrupt, and wants no answer. If it is nil, only wait()
    // hears of them.
    [[nodiscard]] l4::ThreadId sender() const { return sender_; }

    // True if it has fired since the last wait, though perhaps for another device.
    bool wait(Microseconds time) {
        if (!sender_.is_nil()) {
            const bool fired = !l4::receive(sender_, l4::Time::period(time)).failed();
            if (!fired) {
                attach(); // another server may have come to share the function
            }
            return fired;
        }
        if (kind() != Kind::none) {
            if (const auto fired = task::hardware::await_interrupt(route_.line, time)) {
                return *fired;
            }
        }
        l4::sleep(l4::Time::period(time));
        return false;
    }

private:
    using Route = task::hardware::InterruptRoute;

    void attach() {
        const bool is_own = is_message() && task::hardware::attach_interrupt(route_.line);
        sender_ = is_own ? l4::ThreadId::interrupt(route_.line) : l4::ThreadId::nil();
    }

    Route route_{};
    l4::ThreadId sender_ = l4::ThreadId::nil();
};

} // namespace driver
