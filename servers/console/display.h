// The PC's screen as a terminal.
#pragma once

#include <pc/screen.h>

#include <optional>
#include <string_view>
#include <vector>

#include "servers/console/terminal.h"

namespace console {

class Display {
public:
    // `description` is the screen's address, then the fields of its format, each ended by a comma.
    // Nothing if that is no screen to write on.
    [[nodiscard]] static std::optional<Display> open(std::string_view description,
                                                     std::string_view font);

    void write(std::string_view bytes);

private:
    explicit Display(const pc::Screen& screen);

    pc::Screen screen_;
    Terminal terminal_;
    std::vector<pc::Cell> shown_; // so that only what changed is drawn
};

} // namespace console
