#include "servers/console/keyboard.h"

#include <l4/ports.h>
#include <l4/syscalls.h>
#include <task/hardware.h>

#include <utility>

namespace console {
namespace {

constexpr std::uint16_t data_port = 0x60;
constexpr std::uint16_t control_port = 0x64; // the status when read

namespace status {
constexpr std::uint8_t has_byte = 0x01;
constexpr std::uint8_t busy = 0x02;
constexpr std::uint8_t from_mouse = 0x20;
constexpr std::uint8_t no_device = 0xFF;
} // namespace status

namespace controller {
constexpr std::uint8_t read_configuration = 0x20;
constexpr std::uint8_t write_configuration = 0x60;
constexpr std::uint8_t disable_mouse = 0xA7;
constexpr std::uint8_t disable_keyboard = 0xAD;
constexpr std::uint8_t enable_keyboard = 0xAE;
} // namespace controller

namespace configuration {
constexpr std::uint8_t keyboard_interrupt = 0x01;
constexpr std::uint8_t mouse_interrupt = 0x02;
constexpr std::uint8_t translate_to_set_1 = 0x40;
} // namespace configuration

constexpr std::uint8_t set_lights = 0xED;
constexpr std::uint8_t start_scanning = 0xF4;
constexpr std::uint8_t acknowledgement = 0xFA;

constexpr l4::Word patience_microseconds = 100'000;
constexpr unsigned longest_burst = 256; // a broken controller may never run dry

bool await_status(std::uint8_t bit, bool set) {
    const l4::Word deadline = l4::system_clock() + patience_microseconds;
    for (;;) {
        const bool late = l4::system_clock() > deadline;
        const bool reached = ((l4::read_port(control_port) & bit) != 0) == set;
        if (reached || late) {
            return reached;
        }
    }
}

bool send(std::uint16_t port, std::uint8_t byte) {
    const bool ready = await_status(status::busy, false);
    if (ready) {
        l4::write_port(port, byte);
    }
    return ready;
}

} // namespace

bool Keyboard::has_controller() {
    return l4::read_port(control_port) != status::no_device;
}

std::optional<Keyboard> Keyboard::open() {
    if (!has_controller() || !send(control_port, controller::disable_keyboard) ||
        !send(control_port, controller::disable_mouse) || !await_status(status::busy, false)) {
        return std::nullopt;
    }
    for (unsigned i = 0; i < longest_burst && (l4::read_port(control_port) & status::has_byte) != 0;
         ++i) {
        l4::read_port(data_port);
    }
    if (!send(control_port, controller::read_configuration) ||
        !await_status(status::has_byte, true)) {
        return std::nullopt;
    }
    const std::uint8_t wanted = (l4::read_port(data_port) & ~configuration::mouse_interrupt) |
                                configuration::keyboard_interrupt |
                                configuration::translate_to_set_1;
    if (!task::hardware::attach_interrupt(interrupt_line) ||
        !send(control_port, controller::write_configuration) || !send(data_port, wanted) ||
        !send(control_port, controller::enable_keyboard) || !send(data_port, start_scanning)) {
        return std::nullopt;
    }
    return Keyboard{};
}

std::string Keyboard::read() {
    std::string typed;
    for (unsigned i = 0; i < longest_burst; ++i) {
        const std::uint8_t state = l4::read_port(control_port);
        if ((state & status::has_byte) == 0) {
            break;
        }
        const std::uint8_t byte = l4::read_port(data_port);
        if ((state & status::from_mouse) != 0) {
            continue;
        }
        if (byte != acknowledgement) {
            typed += map_.translate(byte);
        } else if (std::exchange(lights_announced_, false)) {
            lights_shown_ = lights();
            send(data_port, lights_shown_);
        }
        if (!lights_announced_ && lights_shown_ != lights()) {
            lights_announced_ = send(data_port, set_lights);
        }
    }
    return typed;
}

std::uint8_t Keyboard::lights() const {
    return (map_.num_lock() ? 2 : 0) | (map_.caps_lock() ? 4 : 0);
}

} // namespace console
