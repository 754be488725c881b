// A PS/2 keyboard behind an 8042 controller.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "servers/console/key_map.h"

namespace console {

class Keyboard {
public:
    static constexpr unsigned interrupt_line = 1;

    // Interrupts go to the calling thread. Nothing if there is no controller, or it fails.
    [[nodiscard]] static std::optional<Keyboard> open();

    // Whether anything is at the controller's ports.
    [[nodiscard]] static bool has_controller();

    // What was typed since the last call. Leaves the controller empty, so that it interrupts again.
    [[nodiscard]] std::string read();

private:
    [[nodiscard]] std::uint8_t lights() const;

    KeyMap map_;
    std::uint8_t lights_shown_ = 0;
    bool lights_announced_ = false; // the keyboard's next acknowledgement asks for their state
};

} // namespace console
